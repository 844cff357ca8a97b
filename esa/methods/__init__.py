"""The methods, by name. Each file here holds one, and its class says what it is called."""

from importlib import import_module
from pkgutil import iter_modules

from esa.checks import unknown
from esa.engine import from_file
from esa.engine.learner import Learner

_FOUND = [from_file.method_in(import_module(f"{__name__}.{each.name}")) for each in iter_modules(__path__)]
METHODS: dict[str, type[Learner]] = {method.name: method for method in _FOUND}
if "" in METHODS or len(METHODS) < len(_FOUND):
    raise ImportError("Each class in esa/methods needs a `name` of its own.")


def method_name(typed: str) -> str:
    """The name of the method that a table prints like this, such as derpp for DER++. Other text stays as it is."""
    return next((name for name, method in METHODS.items() if method.title.lower() == typed.lower()), typed)


def find_method(name: str) -> type[Learner]:
    """One of the book's methods, or the one that a Python file defines."""
    if from_file.is_file(name):
        return from_file.define(name, from_file.source_of(name))
    if (name := method_name(name)) not in METHODS:
        raise unknown("method", name, [*METHODS, "a path ending in .py"])
    return METHODS[name]
