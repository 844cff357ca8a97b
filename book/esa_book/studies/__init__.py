"""The book's own lists: the contest, ESA's readings and ablations, the additions, and the guarded runs."""
