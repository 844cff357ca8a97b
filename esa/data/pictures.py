"""Reading one image file as upright pixels, whatever its size and mode."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import torch
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from esa.data.aligning import OVERSAMPLING, align
from esa.data.depth import Scale, by_type, covering, range_of
from esa.hardware import side_by_side

SIDE = 32
MAX_MEGAPIXELS = 80
READ_AT_ONCE = 128
# Named, because Pillow hands some other formats to outside programs.
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "HEIF", "PPM", "JPEG2000")
NEARLY_BLACK = 20  # Of 255. Twelve bits read as sixteen stay below it, even after resizing.
_TOO_LARGE = f"larger than the limit of {MAX_MEGAPIXELS} megapixels"

register_heif_opener()
_SUFFIXES = {suffix for suffix, name in Image.registered_extensions().items() if name in FORMATS}


class Unreadable(ValueError):
    """A file gives no image. The message is the reason."""


def has_image_suffix(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


@contextmanager
def opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    """The image, not yet decoded. Whatever goes wrong in the block raises `Unreadable`."""
    try:
        if not path.is_file():
            raise Unreadable("no such file")
        if not path.stat().st_size:
            raise Unreadable("an empty file")
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_MEGAPIXELS * 1e6:
                raise Unreadable(_TOO_LARGE)
            yield image
    except Image.DecompressionBombError:
        raise Unreadable(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise Unreadable(_why_unidentified(path)) from None
    except Exception as error:  # Pillow's decoders raise many kinds on damaged files.
        raise Unreadable(str(error)) from None


def _why_unidentified(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(16)
    for name in FORMATS:
        if (accepts := Image.OPEN[name][1]) and accepts(start):
            return f"a {name} file that is damaged, or has bands or a pixel type that cannot be read as grey or RGB"
    return f"not an image in one of the formats {', '.join(FORMATS)}"


def scale_of(paths: Iterable[Path]) -> Scale | None:
    """One scale for the deep images among these files, if there are any."""
    ranges = []
    for path in paths:
        with suppress(Unreadable), opened(path) as image:
            if (values := _deep_values(image, path)) is not None and (found := range_of(values)):
                ranges.append(found)
    return covering(ranges) if ranges else None


def read_picture(
    path: Path, size: tuple[int, int], scale: Scale | None = None, aligned: bool = False
) -> np.ndarray:
    """Height × width × 3 bytes. The whole picture is squeezed to `size`, which is width and height.

    If `aligned`, the object that it shows is turned and cropped to fill a square.
    """
    with opened(path) as image:
        # A large JPEG decodes several times faster at a fraction of its size.
        image.draft(None, (8 * max(size),) * 2)
        picture = _upright(_in_colour(_shallow(image, path, scale)), image)
        if not aligned:
            return np.asarray(picture.resize(size, Image.Resampling.BICUBIC))
        square = np.array(picture.resize((OVERSAMPLING * max(size),) * 2, Image.Resampling.BICUBIC))
    aspect = torch.tensor(picture.width / picture.height)
    return align(torch.from_numpy(square).permute(2, 0, 1), aspect).permute(1, 2, 0).contiguous().numpy()


def read_each(
    paths: Sequence[Path], side: int, scale: Scale | None = None, aligned: bool = False
) -> Iterator[np.ndarray | Unreadable]:
    """Each file as a square picture, or the reason why it gives none. Several cores decode."""

    def read(path: Path) -> np.ndarray | Unreadable:
        try:
            return read_picture(path, (side, side), scale, aligned)
        except Unreadable as reason:
            return Unreadable(str(reason))  # Without its traceback, which holds on to the decoded image.

    for start in range(0, len(paths), READ_AT_ONCE):
        # Threads restore each other's warning filters, so the caller's are put back here.
        with warnings.catch_warnings(action="ignore"):
            pictures = side_by_side(read, paths[start : start + READ_AT_ONCE])
        yield from pictures


def read_all(paths: Iterable[Path], side: int, scale: Scale | None = None, aligned: bool = False) -> np.ndarray:
    """Count × side × side × 3 bytes, from files that must all be readable."""
    paths = list(paths)
    # One block. Thousands of small arrays would pin the freed memory between them, at thirty times their size.
    pictures = np.empty((len(paths), side, side, 3), np.uint8)
    for row, picture in enumerate(read_each(paths, side, scale, aligned)):
        if isinstance(picture, Unreadable):
            raise Unreadable(f"{paths[row]} cannot be read: {picture}.")
        pictures[row] = picture
    return pictures


def darkness_warnings(dark: Sequence[object], total: int) -> list[str]:
    """`dark` names the images whose every value is below `NEARLY_BLACK`. A few may simply be dark."""
    if len(dark) <= total // 20:
        return []
    return [
        f"{len(dark):,} of {total:,} images are nearly black, such as {dark[0]}. Is their range of values another?"
    ]


def _has_sixteen_bits(image: ImageFile.ImageFile) -> bool:
    if image.format == "TIFF":
        return 16 in image.getexif().get(ExifTags.Base.BitsPerSample, ())
    return image.format == "PNG" and ";16" in str(image.tile)


def _deep_values(image: ImageFile.ImageFile, path: Path) -> np.ndarray | None:
    if image.mode[0] in "IF":
        return np.asarray(image)
    if image.mode not in ("RGB", "RGBA") or not _has_sixteen_bits(image):
        return None
    import imagecodecs  # Pillow keeps only the top 8 bits of a colour image.

    values = (imagecodecs.png_decode if image.format == "PNG" else imagecodecs.tiff_decode)(path.read_bytes())
    values = np.moveaxis(values, 0, 2) if values.shape[0] <= 4 < values.shape[2] else values
    if image.mode == "RGBA" and np.ptp(values[..., -1]):  # Only Pillow's reading keeps the transparency.
        return None
    return values[..., :3] if values.shape[2] > 2 else values[..., 0]


def _shallow(image: ImageFile.ImageFile, path: Path, scale: Scale | None) -> Image.Image:
    if scale is None and image.mode[0] not in "IF":
        return image
    if (values := _deep_values(image, path)) is None:
        return image
    if scale and (own := range_of(values)) and scale.is_far_from(own):
        raise Unreadable(f"its values run from {own}, far outside the scale of {scale} that the first images set")
    return Image.fromarray((scale or by_type(values)).as_bytes(values))


def _in_colour(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _upright(picture: Image.Image, original: Image.Image) -> Image.Image:
    """Only the orientation is taken from the metadata, so that damage to the rest does no harm."""
    picture.info = {}
    with suppress(Exception):
        picture.getexif()[ExifTags.Base.Orientation] = original.getexif()[ExifTags.Base.Orientation]
    ImageOps.exif_transpose(picture, in_place=True)
    return picture
