"""The field tool: learning from a user's own images, month by month. Its names load lazily, so --help is quick."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
