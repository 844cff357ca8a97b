"""What the methods stand on: the learner, the one loop, and the parts that it draws on."""

import lazy_loader

# The manual reaches these after a plain `import esa`.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["loop", "memory", "teacher"])
