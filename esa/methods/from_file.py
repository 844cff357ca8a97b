"""A user's method: one Python file outside the package."""

import hashlib
import inspect
import linecache
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from esa.methods.learner import Learner

_sent: ContextVar[Mapping[str, str] | None] = ContextVar("sent", default=None)


def is_file_method(name: str) -> bool:
    return name.endswith(".py")


def source_of(name: str) -> str:
    if name in (sent := _sent.get() or {}):
        return sent[name]
    if not (path := Path(name).expanduser()).is_file():
        raise FileNotFoundError(f"There is no method file at {path.absolute()}.")
    return decode_source(path.read_bytes())


def source_digest(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()[:16]


@contextmanager
def sources_sent(sources: Mapping[str, str]) -> Iterator[None]:
    """On a worker, the text that came with the job stands in for the file."""
    token = _sent.set(sources)
    try:
        yield
    finally:
        _sent.reset(token)


@cache
def define(name: str, source: str) -> type[Learner]:
    """Run the file's text, and return the method that it defines. `import` could serve an older version."""
    module = ModuleType(f"esa_method_{source_digest(source)}")
    module.__file__ = name
    sys.modules[module.__name__] = module
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec"), vars(module))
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
