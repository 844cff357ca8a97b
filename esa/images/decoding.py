"""One image file as a viewer shows it: upright, in sRGB, and with eight bits for each colour."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageFile, ImageOps, PngImagePlugin, UnidentifiedImageError
from pillow_heif import register_heif_opener

from esa.images.depth import Scale, by_type, covering, range_of

MAX_MEGAPIXELS = 80
# Named, because Pillow hands some other formats to outside programs.
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "HEIF", "PPM", "JPEG2000")
_TOO_LARGE = f"larger than the limit of {MAX_MEGAPIXELS} megapixels"
_TAGS = ExifTags.Base

register_heif_opener()
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # Its 1 MB is too little for some colour profiles.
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
            _check_size(image)
            yield image
    except Image.DecompressionBombError:
        raise Unreadable(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise Unreadable(_why_unidentified(path)) from None
    except Exception as error:  # Pillow's decoders raise many kinds on damaged files.
        raise Unreadable(str(error)) from None


def _check_size(image: Image.Image) -> None:
    if image.width * image.height > MAX_MEGAPIXELS * 1e6:
        raise Unreadable(_TOO_LARGE)


def _why_unidentified(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(16)
    for name in FORMATS:
        if (accepts := Image.OPEN[name][1]) and accepts(start):
            return f"a {name} file that is damaged, or has bands or a pixel type that cannot be read as grey or RGB"
    return f"not an image in one of the formats {', '.join(FORMATS)}"


def decoded(path: Path, side: int, scale: Scale | None = None) -> Image.Image:
    """The picture in RGB, at a size that suits shrinking to `side`."""
    with opened(path) as image:
        _skip_previews(image)
        if image.format in ("JPEG", "MPO"):  # A large one decodes several times faster at a fraction of its size.
            image.draft(None, (8 * side,) * 2)
        picture: Image.Image = image
        if (scale or image.mode[0] in "IF") and (values := _deep_values(image, path)) is not None:
            picture = _in_eight_bits(image, values, scale)
        return _upright(_in_srgb(picture, image.info.get("icc_profile")), image)


def decoded_formerly(path: Path, side: int, scale: Scale | None = None) -> Image.Image:
    """As it was read for model files up to version 2, and for the splits of that time. They name images so."""
    with opened(path) as image:
        image.draft(None, (8 * side,) * 2)
        picture: Image.Image = image
        if (scale or image.mode[0] in "IF") and (values := _former_values(image, path)) is not None:
            if scale and (own := range_of(values)) and scale.is_far_from(own):
                raise Unreadable("far outside the scale")
            picture = Image.fromarray((scale or by_type(values)).as_bytes(values))
        return _upright(_on_white(picture).convert("RGB"), image)


def ranges_of(paths: Iterable[Path], formerly: bool = False) -> list[Scale]:
    """The range of values in each of these files that has deep pixels."""
    ranges = []
    for path in paths:
        with suppress(Unreadable), opened(path) as image:
            if not formerly:
                _skip_previews(image)
            values = (_former_values if formerly else _deep_values)(image, path)
            if values is not None and (found := range_of(values if formerly else _without_alpha(values))):
                ranges.append(found)
    return ranges


def scale_of(paths: Iterable[Path], formerly: bool = False) -> Scale | None:
    """One scale for the deep images among these files, if there are any."""
    return covering(ranges) if (ranges := ranges_of(paths, formerly)) else None


def _skip_previews(image: ImageFile.ImageFile) -> None:
    """A TIFF file may begin with a small copy of its picture. Camera raw does, and has nothing else to read."""
    while image.format == "TIFF" and image.getexif().get(_TAGS.NewSubfileType, 0) & 1:
        try:
            image.seek(image.tell() + 1)
        except EOFError:
            raise Unreadable("only its preview can be read, as in camera raw") from None
        _check_size(image)


def _has_sixteen_bits(image: ImageFile.ImageFile) -> bool:
    if image.format == "TIFF":
        return 16 in image.getexif().get(_TAGS.BitsPerSample, ())
    return image.format == "PNG" and ";16" in str(image.tile)


def _deep_values(image: ImageFile.ImageFile, path: Path) -> np.ndarray | None:
    """Height × width, with any bands last. None for an image of eight bits."""
    if image.mode[0] in "IF":
        return np.asarray(image)
    import imagecodecs  # Pillow keeps only the top 8 bits of a colour image.

    if image.format == "JPEG2000" and image.mode in ("RGB", "RGBA", "LA"):
        values = imagecodecs.jpeg2k_decode(path.read_bytes())
        return values if values.itemsize > 1 else None
    if image.format == "PPM" and (tile := image.tile[0]).codec_name == "ppm" and tile.args == ("RGB", 65535):
        values = np.fromfile(path, ">u2", 3 * image.width * image.height, offset=tile.offset)
        return values.reshape(image.height, image.width, 3)
    if image.mode not in ("RGB", "RGBA") or not _has_sixteen_bits(image):
        return None
    if image.format == "PNG":
        return imagecodecs.png_decode(path.read_bytes())
    values = imagecodecs.tiff_decode(path.read_bytes(), index=image.tell())
    values = np.moveaxis(values, 0, 2) if values.shape[0] <= 4 < values.shape[2] else values
    return values if image.mode == "RGBA" else values[..., :3]


def _former_values(image: ImageFile.ImageFile, path: Path) -> np.ndarray | None:
    if image.format in ("JPEG2000", "PPM"):
        return np.asarray(image) if image.mode[0] in "IF" else None
    if (values := _deep_values(image, path)) is None or (image.mode == "RGBA" and np.ptp(values[..., -1])):
        return None
    return _without_alpha(values)


def _without_alpha(values: np.ndarray) -> np.ndarray:
    if values.ndim == 2:
        return values
    return values[..., :3] if values.shape[2] > 2 else values[..., 0]


def _in_eight_bits(image: ImageFile.ImageFile, values: np.ndarray, scale: Scale | None) -> Image.Image:
    colours = _without_alpha(values)
    if scale and (own := range_of(colours)):
        scale = scale.widened_for(own)
    picture = Image.fromarray((scale or by_type(colours)).as_bytes(colours))
    if image.format == "TIFF" and image.getexif().get(_TAGS.PhotometricInterpretation) == 0:  # 0 is white.
        picture = ImageOps.invert(picture)
    if values.ndim == 3 and values.shape[2] in (2, 4) and np.ptp(alpha := values[..., -1]):
        picture.putalpha(Image.fromarray(Scale(0, float(alpha.max())).as_bytes(alpha)))
    return picture


def _on_white(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    space = "CMYK" if image.mode == "CMYK" else "L" if Image.getmodebase(image.mode) == "L" else "RGB"
    transform = _transform_from(profile, space) if profile else None
    return transform.apply(_on_white(image).convert(space)) if transform else _on_white(image).convert("RGB")


@lru_cache(maxsize=8)
def _transform_from(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB itself, and for a profile that is damaged or of another mode, which a viewer ignores too."""
    with suppress(OSError, ImageCms.PyCMSError):
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
        if not (source.profile.profile_description or "").startswith("sRGB IEC"):
            return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    return None


def _upright(picture: Image.Image, original: Image.Image) -> Image.Image:
    """Only the orientation is taken from the metadata, so that damage to the rest does no harm."""
    picture.info = {}
    with suppress(Exception):
        picture.getexif()[_TAGS.Orientation] = original.getexif()[_TAGS.Orientation]
    ImageOps.exif_transpose(picture, in_place=True)
    return picture
