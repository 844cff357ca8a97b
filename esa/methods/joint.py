"""Joint: keep everything and train once. It is the reference, not an incremental method."""

from esa.methods.retrained import Retrained


class Joint(Retrained):
    revision = 1
    offline = True
