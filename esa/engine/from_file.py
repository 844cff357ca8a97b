"""A user's method, recipe or network: one Python file outside the package."""

import hashlib
import inspect
import linecache
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from torch import nn

from esa.engine.learner import Learner
from esa.engine.reads import Reads, are_unchanged, noting_reads
from esa.engine.user_modules import forget, forget_if_edited, helpers_of, variables_in
from esa.streams import seeded

_sent: ContextVar[dict[str, str] | None] = ContextVar("sent", default=None)
_executed: dict[tuple[str, str], tuple[ModuleType, Reads]] = {}
defined: dict[str, type[Learner]] = {}
"""The method that each file gave when it last ran. Tables look here, since showing a run must run no file."""


def is_file(name: str) -> bool:
    return name.endswith(".py")


def source_of(name: str) -> str:
    if (sent := _sent.get()) is None:
        return _read(name)
    if name not in sent:
        sent[name] = _read(name)
    return sent[name]


def _read(name: str) -> str:
    if not (path := Path(name).expanduser()).is_file():
        raise FileNotFoundError(f"There is no Python file at {path.absolute()}.")
    return decode_source(path.read_bytes())


def source_digest(source: str) -> str:
    """Of a file's text, of the user's modules that it imports, and of the variables that they name."""
    helpers = [source_of(str(file)) for files in helpers_of(source, source_of).values() for file in files]
    variables = [each for text in (source, *helpers) for each in variables_in(text)]
    return hashlib.sha256("\0".join([source, *helpers, *variables]).encode()).hexdigest()[:16]


@contextmanager
def sources_sent(sources: Mapping[str, str]) -> Iterator[None]:
    """Within the block these texts stand in for their files, and any other file keeps the text first read."""
    token = _sent.set({**(_sent.get() or {}), **sources})
    try:
        yield
    finally:
        _sent.reset(token)


def execute(name: str, source: str) -> ModuleType:
    """Run the file's text, once for the same inputs. `import` could serve an older version."""
    key = name, source_digest(source)
    if key not in _executed or not are_unchanged(_executed[key][1]):
        helpers = helpers_of(source, source_of)
        (forget if key in _executed else forget_if_edited)(helpers)
        with noting_reads() as reads, seeded("file"):
            module = _run(name, source)
        _executed[key] = module, reads
    return _executed[key][0]


def read_by(names: Iterable[str]) -> Reads:
    """What these files, and the modules that they import, read as they were run."""
    reads = Reads()
    for name in names:
        execute(name, source := source_of(name))
        reads |= _executed[name, source_digest(source)][1]
    return reads


def _run(name: str, source: str) -> ModuleType:
    module = ModuleType(f"esa_file_{source_digest(source)}")
    module.__file__ = name
    sys.modules[module.__name__] = module
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec"), vars(module))
    return module


def fresh_method(name: str) -> type[Learner]:
    """From a new run of the file, so that nothing at its top level lasts from one training to the next."""
    return method_in(_run(name, source_of(name)))


def fresh_network(name: str, shape: Sequence[int]) -> nn.Module:
    """Likewise. It is copied too, since a module that the file imports may hold on to it."""
    network_in(name)
    return deepcopy(_run(name, source_of(name)).network(tuple(shape)))


def define(name: str, source: str) -> type[Learner]:
    defined[name] = method_in(execute(name, source))
    return defined[name]


def method_in(module: ModuleType) -> type[Learner]:
    """The one method that a module defines. Classes that it builds on do not count."""
    name = module.__file__
    own = [
        each
        for each in vars(module).values()
        if inspect.isclass(each) and issubclass(each, Learner) and each.__module__ == module.__name__
    ]
    methods = {each for each in own if not any(each in other.__mro__[1:] for other in own)}
    if len(methods) != 1:
        found = " and ".join(sorted(each.__name__ for each in methods)) or "none"
        raise ValueError(f"{name} should define one subclass of esa.Learner, and defines {found}.")
    method = methods.pop()
    if inspect.isabstract(method):
        raise ValueError(f"{name}: {method.__name__} lacks {' and '.join(sorted(method.__abstractmethods__))}.")
    return method


def network_in(name: str) -> Callable[[tuple[int, ...]], nn.Module]:
    network = getattr(execute(name, source_of(name)), "network", None)
    if not callable(network) or isinstance(network, nn.Module):
        raise ValueError(f"{name} should define a function network(shape), which returns a new torch module.")
    return network
