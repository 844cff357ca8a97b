"""The methods, by name."""

from esa.checks import unknown
from esa.methods import from_file
from esa.methods.bic import BiC
from esa.methods.clser import CLSER
from esa.methods.derpp import DERpp
from esa.methods.er import ER
from esa.methods.er_balanced import BalancedReplay
from esa.methods.esa import ESA
from esa.methods.esa_plus import ESAPlus
from esa.methods.ewc import EWC
from esa.methods.finetune import Finetune
from esa.methods.gdumb import GDumb
from esa.methods.icarl import ICaRL
from esa.methods.joint import Joint
from esa.methods.learner import Learner
from esa.methods.rm import RainbowMemory
from esa.methods.rwalk import RWalk
from esa.methods.slda import SLDA
from esa.methods.slda_small import SmallSLDA
from esa.methods.slda_wide import WideSLDA

METHODS: dict[str, type[Learner]] = {
    "joint": Joint,
    "finetune": Finetune,
    "er": ER,
    "er_balanced": BalancedReplay,
    "ewc": EWC,
    "rwalk": RWalk,
    "icarl": ICaRL,
    "gdumb": GDumb,
    "bic": BiC,
    "derpp": DERpp,
    "rm": RainbowMemory,
    "clser": CLSER,
    "esa": ESA,
    "esa_plus": ESAPlus,
    "slda": SLDA,
    "slda_small": SmallSLDA,
    "slda_wide": WideSLDA,
}


def find_method(name: str) -> type[Learner]:
    """One of the book's methods, or the one that a Python file defines."""
    if from_file.is_file_method(name):
        return from_file.define(name, from_file.source_of(name))
    if name not in METHODS:
        raise unknown("method", name, [*METHODS, "a path ending in .py"])
    return METHODS[name]
