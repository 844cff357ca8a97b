"""Commands that maintain the book. The Makefile calls them."""
