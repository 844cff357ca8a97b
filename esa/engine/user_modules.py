"""The user's own modules that a Python file imports. They decide a run as much as the file does."""

import ast
import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source, find_spec
from pathlib import Path

_STARTED = time.time()


@cache
def _imported(source: str) -> set[str]:
    names = set()
    with suppress(SyntaxError):  # Running the file reports it better.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.add(node.module)
    return {name.partition(".")[0] for name in names} - {"esa", "__main__", *sys.stdlib_module_names}


def _files_of(name: str) -> list[Path]:
    """A module's file, or all those of a package. Installed libraries have none."""
    if not (spec := find_spec(name)):
        return []
    places = [Path(each) for each in spec.submodule_search_locations or [spec.origin or ""]]
    own = [place for place in places if not {"site-packages", "dist-packages"}.intersection(place.parts)]
    return [file for place in own for file in ([place] if place.suffix == ".py" else sorted(place.rglob("*.py")))]


def helpers_of(source: str, read: Callable[[str], str]) -> dict[str, list[Path]]:
    """The files of each module that `source` imports, directly or through another."""
    found: dict[str, list[Path]] = {}
    waiting = set(_imported(source))
    while waiting := waiting - found.keys():
        name = waiting.pop()
        found[name] = _files_of(name)
        waiting.update(*(_imported(read(str(file))) for file in found[name]))
    return {name: found[name] for name in sorted(found) if found[name]}


def variables_in(source: str) -> list[str]:
    """The environment's variables that the code names, with their values."""
    names = re.findall(r"""(?:environ|getenv)(?:\.get)?\s*[\[(]\s*["'](\w+)["']""", source)
    return [f"{name}={os.environ[name]}" for name in names if name in os.environ]


def forget_if_edited(helpers: dict[str, list[Path]]) -> None:
    """Forget them if one was edited while this process ran, or if it depends on the environment."""
    files = [file for files in helpers.values() for file in files]
    if any(file.stat().st_mtime > _STARTED or variables_in(file.read_text(errors="replace")) for file in files):
        forget(helpers)


def forget(helpers: dict[str, list[Path]]) -> None:
    """Make the next import read them afresh."""
    for file in (file for files in helpers.values() for file in files if file.stat().st_mtime > _STARTED):
        with suppress(OSError):  # Python takes a compiled file of the same second and size to be current.
            Path(cache_from_source(str(file))).unlink()
    for name in [name for name in sys.modules if name.partition(".")[0] in helpers]:
        del sys.modules[name]
