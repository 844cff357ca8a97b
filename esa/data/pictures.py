"""Reading one image file as upright pixels, whatever its size and mode."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

MAX_MEGAPIXELS = 80
# Named, because Pillow hands some other formats to outside programs.
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "PPM", "JPEG2000")
_TOO_LARGE = f"larger than the limit of {MAX_MEGAPIXELS} megapixels"


class Unreadable(ValueError):
    """A file gives no image. The message is the reason."""


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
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
        raise Unreadable(f"not an image in one of the formats {', '.join(FORMATS)}") from None
    except Exception as error:  # Pillow's decoders raise many kinds on damaged files.
        raise Unreadable(str(error)) from None


def read_picture(path: Path, size: tuple[int, int]) -> np.ndarray:
    """Height × width × 3 bytes. The whole picture is squeezed to `size`, which is width and height."""
    with opened(path) as image:
        # A large JPEG decodes several times faster at a fraction of its size.
        image.draft(None, (8 * max(size),) * 2)
        ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(_in_colour(image).resize(size, Image.Resampling.BICUBIC))


def _in_colour(image: Image.Image) -> Image.Image:
    if image.mode[0] in "IF":  # Pillow would clip these at 255.
        values = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
        peak = float(values.max())
        white = 65535 if image.mode.startswith("I;16") else next(w for w in (1, 255, 65535, peak) if w >= peak)
        image = Image.fromarray((values * (255 / white)).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
