"""Pictures of ZooLake for the book, which builds without the dataset."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path

from PIL import Image, ImageOps

from esa.data.dataset import Images
from esa.report.panels import blank, grid

STATIC = Path(__file__).parents[1] / "book" / "_static"
SIDE = 160


def write_sheet(name: str, titled_files: Sequence[tuple[str, Path]], across: int = 5) -> None:
    figure = blank(1.32 * ceil(len(titled_files) / across))
    for panel, (title, path) in zip(grid(figure, len(titled_files), across), titled_files, strict=True):
        with Image.open(path) as image:
            panel.imshow(ImageOps.pad(image, (SIDE, SIDE)))
        panel.set_title(title, size=7.5, pad=3)
        panel.set_axis_off()
    figure.savefig(STATIC / name, dpi=170, pil_kwargs={"quality": 85})


def write_classes(images: Images) -> None:
    """One image of each class, drawn by its content, from the largest class to the smallest."""
    assert images.files is not None
    drawn = sorted(images.shuffled("shown").items(), key=lambda each: -len(each[1]))
    write_sheet("lake.jpg", [(name.replace("_", "\n"), images.files[rows[0]]) for name, rows in drawn])
