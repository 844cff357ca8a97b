"""A user's method, recipe or network: one Python file outside the package."""

import hashlib
import inspect
import linecache
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from torch import nn

from esa.engine.helpers import forget_if_edited, helpers_of
from esa.engine.learner import Learner

_sent: ContextVar[dict[str, str] | None] = ContextVar("sent", default=None)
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
    """Of a file's text, and of the user's modules that it imports."""
    helpers = [source_of(str(file)) for files in helpers_of(source, source_of).values() for file in files]
    return hashlib.sha256("\0".join([source, *helpers]).encode()).hexdigest()[:16]


@contextmanager
def sources_sent(sources: Mapping[str, str]) -> Iterator[None]:
    """Within the block these texts stand in for their files, and any other file keeps the text first read."""
    token = _sent.set({**(_sent.get() or {}), **sources})
    try:
        yield
    finally:
        _sent.reset(token)


def execute(name: str, source: str) -> ModuleType:
    """Run the file's text. `import` could serve an older version."""
    return _executed(name, source, source_digest(source))


@cache
def _executed(name: str, source: str, digest: str) -> ModuleType:
    forget_if_edited(helpers_of(source, source_of))
    module = ModuleType(f"esa_file_{digest}")
    module.__file__ = name
    sys.modules[module.__name__] = module
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec"), vars(module))
    return module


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
