"""Joint: keep everything and train once. It is the reference, not an incremental method."""

from esa.engine.retrained import Retrained


class Joint(Retrained):
    name, title = "joint", "Joint"
    look = "#000000", "*"
    revision = 1
    offline = True
