"""What only this book's chapters need. The package `esa` never imports it."""
