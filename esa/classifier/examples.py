"""A few small pictures of each class, for a person to compare new images with."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from pathlib import Path

from PIL import Image

from esa.classifier.reading import Reading
from esa.images.pictures import each_file

PER_CLASS, SIDE = 4, 128


def as_webp(picture: Image.Image) -> bytes:
    picture.save(file := BytesIO(), "WEBP", quality=70, method=2)
    return file.getvalue()


def drawn(paths: Sequence[Path], reading: Reading, side: int = SIDE) -> list[bytes]:
    """Each file as WebP. One that can no longer be read gives no bytes."""
    pictures = each_file(lambda path: as_webp(reading.picture(path, side)), paths)
    return [each if isinstance(each, bytes) else b"" for each in pictures]


def wanted(have: Iterable[str], offered: Mapping[str, str]) -> list[str]:
    """The first of the offered images, by id and label, that fill up the classes. `have` are the labels so far."""
    counts, chosen = Counter(have), []
    for image, label in offered.items():
        counts[label] += 1
        chosen += [image] * (counts[label] <= PER_CLASS)
    return chosen
