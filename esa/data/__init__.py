"""Datasets, and their splits into tasks."""

import lazy_loader

# The manual reaches these after a plain `import esa`.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["split"])
