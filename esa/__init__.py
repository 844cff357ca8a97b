"""Class-incremental learning under a long tail. __init__.pyi lists the names, and each loads when it is used."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
