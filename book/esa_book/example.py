"""Monthly folders of digits from mnist5k: the example in the notebooks that learn and predict."""

from pathlib import Path

from PIL import Image

from esa.data.sources import load_dataset

NAMES = ("zero", "one", "two", "three", "four", "five")
FIRST, SECOND, UNLABELLED = "2025-01", "2025-02", "new"
MONTHS = {
    FIRST: {"zero": 120, "one": 60, "two": 40, "three": 8},
    SECOND: {"four": 100, "three": 45, "one": 12, "five": 4},
}
UNLABELLED_PER_CLASS = 25
BACKBONE = "patches"  # The example needs no download.


def write_example(folder: Path) -> None:
    """Two long-tailed months, and unlabelled images of every class. The later two hold a broken file each."""
    data = load_dataset("mnist5k")
    for digit, name in enumerate(NAMES):
        unused = iter(data.train.pixels[data.train.labels == str(digit)])
        pictures = {
            folder / month / name / f"{index}.png": next(unused)
            for month, sizes in MONTHS.items()
            for index in range(sizes.get(name, 0))
        }
        unseen = data.test.pixels[data.test.labels == str(digit)][:UNLABELLED_PER_CLASS]
        pictures |= {folder / UNLABELLED / f"{name}_{index}.png": each for index, each in enumerate(unseen)}
        for path, pixels in pictures.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels[..., 0]).save(path)
    for place in (folder / SECOND / "four", folder / UNLABELLED):
        (place / "broken.jpg").touch()
