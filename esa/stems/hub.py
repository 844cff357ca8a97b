"""A pretrained model's files, on the Hugging Face hub or in a folder."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from esa.checks import root_cause

NEEDED = (
    *("config.json", "preprocessor_config.json", "processor_config.json"),
    *("model.safetensors", "model.safetensors.index.json", "model-[0-9]*[0-9].safetensors"),
)
NEEDS_THE_EXTRA = 'Pretrained weights need an extra. In the checkout, run: pip install ".[pretrained]"'


class Unavailable(OSError, ValueError):
    """The name may be right, but the hub does not give its files."""


def is_needed(name: str) -> bool:
    return Path(name).name == name and any(fnmatchcase(name, pattern) for pattern in NEEDED)


def folder_digest(weights: str) -> str | None:
    """A local model's content, so that replacing its files retires its runs. None for a name on the hub."""
    if not weights or not Path(weights).is_dir():
        return None
    digest = hashlib.sha256()
    for path in sorted(path for path in Path(weights).iterdir() if is_needed(path.name)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def local_folder(weights: str) -> Path:
    """Where a model's files are, all of one revision. They are fetched from the hub if need be."""
    if Path(weights).is_dir():
        return Path(weights)
    from huggingface_hub import snapshot_download

    with _fetching(weights):
        return Path(snapshot_download(weights, allow_patterns=list(NEEDED)))


def local_file(weights: str, name: str) -> Path:
    """One of a model's files. Once it has been fetched, the hub is not asked again."""
    if Path(weights).is_dir():
        return Path(weights, name)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with _fetching(weights):
        cached = try_to_load_from_cache(weights, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(weights, name))


@contextmanager
def _fetching(weights: str) -> Iterator[None]:
    from huggingface_hub.errors import LocalEntryNotFoundError

    try:
        yield
    except LocalEntryNotFoundError as error:
        raise Unavailable(
            f"The weights {weights!r} are not on this machine, which is offline or cannot reach the hub: "
            f"{root_cause(error)}"
        ) from None
    except OSError as error:
        raise Unavailable(f"The weights {weights!r} could not be fetched: {root_cause(error)}") from None
