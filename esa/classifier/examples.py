"""A few small pictures of each class, for a person to compare new images with."""

from collections import Counter
from collections.abc import Iterable, Mapping
from io import BytesIO

from PIL import Image

PER_CLASS, SIDE = 4, 128


def as_webp(picture: Image.Image) -> bytes:
    picture.save(file := BytesIO(), "WEBP", quality=70, method=2)
    return file.getvalue()


def wanted(have: Iterable[str], offered: Mapping[str, str]) -> list[str]:
    """The first of the offered images, by id and label, that fill up the classes. `have` are the labels so far."""
    counts, chosen = Counter(have), []
    for image, label in offered.items():
        counts[label] += 1
        chosen += [image] * (counts[label] <= PER_CLASS)
    return chosen
