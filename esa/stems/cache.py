"""A disk cache of a stem's features, keyed by the stem's weights and each image's pixels."""

import hashlib
import os
import time
import uuid
import warnings
from collections import defaultdict
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor
from torch.nn import functional as F

from esa.checks import Weight, checked
from esa.plumbing.files import atomic, cache_folder
from esa.stems.stem import Stem
from esa.streams import OwnDraws, generator

FORMAT = 1
DEFAULT_GIGABYTES = 8
SHARD_IMAGES = 4096
BATCH = 128
REMEMBERED_FITS = 8


def _limit() -> float:
    return checked("ESA_CACHE_GB", os.environ.get("ESA_CACHE_GB") or DEFAULT_GIGABYTES, Weight) * 1e9


def _keys(images: Tensor) -> list[int]:
    rows = images.permute(0, 2, 3, 1).contiguous().numpy()
    return [int.from_bytes(hashlib.sha256(row).digest()[:8], signed=True) for row in rows]


def _checksums(keys: Tensor, features: Tensor) -> Tensor:
    in_pairs = F.pad(features, (0, 1)) if features.shape[1] % 2 else features
    return keys ^ in_pairs.view(torch.int32).sum(1, dtype=torch.int32)


_fitted: dict[tuple[object, ...], tuple[dict[str, Tensor], float]] = {}


def fit_once(stem: Stem, images: Tensor) -> float:
    """Fit the stem, or copy a recent fit to the same images and seed. Returns the seconds that this saved."""
    key = (stem.variant, stem.width, generator().initial_seed(), images.shape, *_keys(images))
    if key in _fitted:
        stem.load_state_dict(_fitted[key][0])
        return _fitted[key][1]
    started = time.process_time()
    with OwnDraws():
        stem.fit(images)
    if len(_fitted) == REMEMBERED_FITS:
        del _fitted[next(iter(_fitted))]
    _fitted[key] = deepcopy(stem.state_dict()), time.process_time() - started
    return 0.0


def features_of(stem: Stem, images: Tensor) -> Tensor:
    if 0 < len(images) <= BATCH:
        return stem(images)
    features = torch.empty(len(images), stem.width, dtype=torch.bfloat16)
    for start in range(0, len(images), BATCH):
        features[start : start + BATCH] = stem(images[start : start + BATCH])
    return features


class CachedStem:
    """Calls `stem` only on images that no process has given it before. The cache alters no result."""

    def __init__(self, stem: Stem) -> None:
        self.stem = stem
        digest = hashlib.sha256(f"{FORMAT} {stem.variant}".encode())
        for buffer in stem.buffers():
            digest.update(buffer.cpu().flatten().view(torch.uint8).numpy().tobytes())
        self.folder = cache_folder() / "features" / digest.hexdigest()[:16]
        self.seconds_saved = 0.0
        """What the features found in the cache had cost to compute."""
        self._places: dict[int, tuple[str, int]] = {}
        self._indexed: set[str] = set()
        self._counted: set[int] = set()

    def __call__(self, images: Tensor) -> Tensor:
        keys = _keys(images)
        features = torch.empty(len(keys), self.stem.width, dtype=torch.bfloat16)
        missing = self._read(keys, features)
        for start in range(0, len(missing), SHARD_IMAGES):
            rows = missing[start : start + SHARD_IMAGES]
            started = time.process_time()
            features[rows] = computed = features_of(self.stem, images[rows])
            self._write([keys[row] for row in rows], computed, (time.process_time() - started) / len(rows))
        self._counted.update(keys)
        return features

    def _read(self, keys: list[int], features: Tensor) -> list[int]:
        """Fill in the cached features, and return the rows that are still missing."""
        self._index_new_shards()
        wanted: dict[str, list[int]] = defaultdict(list)
        for row, key in enumerate(keys):
            wanted[self._places.get(key, ("",))[0]].append(row)
        missing = wanted.pop("", [])
        for name, rows in wanted.items():
            asked = [keys[row] for row in rows]
            try:
                with safe_open(self.folder / name, "pt") as shard:
                    places = torch.tensor([self._places[key][1] for key in asked])
                    found = shard.get_tensor("features").index_select(0, places)
                    if not shard.get_tensor("checksums")[places].equal(_checksums(torch.tensor(asked), found)):
                        raise SafetensorError("wrong checksum")
                    self.seconds_saved += float(shard.metadata()["seconds"]) * len(set(asked) - self._counted)
                features.index_copy_(0, torch.tensor(rows), found)
                with suppress(OSError):
                    os.utime(self.folder / name)
            except Exception as error:  # A damaged header can give any type, shape or name.
                self._discard(name, error)
                missing += rows
        return sorted(missing)

    def _index_new_shards(self) -> None:
        for name in {path.name for path in self.folder.glob("*.safetensors")} - self._indexed:
            self._indexed.add(name)
            try:
                with safe_open(self.folder / name, "pt") as shard:
                    self._places |= {key: (name, row) for row, key in enumerate(shard.get_tensor("keys").tolist())}
            except Exception as error:
                self._discard(name, error)

    def _discard(self, name: str, error: Exception) -> None:
        self._places = {key: place for key, place in self._places.items() if place[0] != name}
        if not isinstance(error, FileNotFoundError):  # Another process may have evicted it.
            warnings.warn(f"{self.folder / name} is damaged ({error}); computing it again.", stacklevel=2)
            _delete(self.folder / name)

    def _write(self, keys: list[int], features: Tensor, seconds: float) -> None:
        if features.nbytes > _limit():
            return
        _evict(self.folder.parent, _limit() - features.nbytes)
        ids = torch.tensor(keys)
        tensors = {"keys": ids, "features": features, "checksums": _checksums(ids, features)}
        try:
            with atomic(self.folder / f"{uuid.uuid4().hex}.safetensors") as scratch:
                scratch.write_bytes(save(tensors, {"seconds": repr(seconds)}))
        except OSError as error:
            warnings.warn(
                f"Features are not cached in {cache_folder()}: {error.strerror or 'it is read-only'}.", stacklevel=2
            )


def _evict(folder: Path, room: float) -> None:
    """Delete the shards used longest ago until the rest fit."""
    shards = []
    for path in folder.glob("*/*.safetensors"):
        with suppress(OSError):
            status = path.stat()
            shards.append((status.st_mtime_ns, status.st_size, path))
    for _, size, path in sorted(shards, reverse=True):
        room -= size
        if room < 0:
            _delete(path)


def _delete(shard: Path) -> None:
    with suppress(OSError):  # The cache may be read-only, and Windows keeps a file that is open.
        shard.unlink()
