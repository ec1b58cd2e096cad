"""From a file's bytes to the RGB image that a viewer would show."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image, ImageFile, PngImagePlugin, UnidentifiedImageError, features

from benchkit_datasets.backbones.resolve import VERSION
from benchkit_datasets.folders.files import Unreadable

FORMATS = (
    "JPEG",
    "PNG",
    "WEBP",
    "BMP",
    "TIFF",
    "GIF",
    *(["AVIF"] if "avif" in features.get_supported_modules() else []),
)
MAX_PIXELS = 89_000_000
MAX_RATIO = 50
# What is noted of an image with 16 bits: whether it has values above those of a 12-bit camera.
DARK, BRIGHT = "dark", "bright"
_TOO_LARGE = f"over the limit of {MAX_PIXELS // 10**6} megapixels; shrink it"
# By EXIF orientation, from 2: how to turn the stored pixels upright.
_TURNS = (
    "FLIP_LEFT_RIGHT",
    "ROTATE_180",
    "FLIP_TOP_BOTTOM",
    "TRANSPOSE",
    "ROTATE_270",
    "TRANSVERSE",
    "ROTATE_90",
)


@contextmanager
def decode_strictly() -> Iterator[None]:
    """Make Pillow strict. Its settings are global, so enter this outside the threads that decode."""
    before = ImageFile.LOAD_TRUNCATED_IMAGES, PngImagePlugin.MAX_TEXT_CHUNK
    # An editor's history can pass Pillow's limit on one text. That on all texts together stays.
    ImageFile.LOAD_TRUNCATED_IMAGES, PngImagePlugin.MAX_TEXT_CHUNK = False, PngImagePlugin.MAX_TEXT_MEMORY
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")  # of sizes, which we check, and of odd metadata
            yield
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES, PngImagePlugin.MAX_TEXT_CHUNK = before


def decode_image(content: bytes, side: int, version: int = VERSION) -> tuple[Image.Image, str]:
    """Return the image, and `DARK`, `BRIGHT` or nothing. A JPEG may shrink to `side` pixels a side."""
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        _check_header(image)
        image.draft(None, (side, side))
        has_deep_colour = any(";16" in str(tile[3]) for tile in image.tile) and image.format != "BMP"
        image.load()
        if image.mode.startswith("I;16"):
            converted, depth = _convert_deep_grey(image, version)
        else:
            converted, depth = _convert(image), ""
            if has_deep_colour:  # of which Pillow keeps the upper 8 bits
                depth = DARK if np.asarray(converted).max() < 2**4 else BRIGHT
        return _turn_upright(converted, image), depth
    except (Unreadable, MemoryError):
        raise
    except UnidentifiedImageError:
        raise Unreadable(_name_content(content)) from None
    except Image.DecompressionBombError:
        raise Unreadable(_TOO_LARGE) from None
    except Exception as error:  # the decoders raise a dozen kinds
        if "MAX_TEXT" in str(error):
            raise Unreadable("over the limit of 64 MB of metadata; save it without") from None
        raise Unreadable("damaged or cut short") from None


def _check_header(image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise Unreadable(_TOO_LARGE)
    if max(image.size) > MAX_RATIO * min(image.size):
        raise Unreadable(f"a strip, over {MAX_RATIO} times as long as it is wide")
    if image.mode in ("I", "F"):
        raise Unreadable("signed or 32-bit pixels, which have no set range; save it with 8 or 16 bits")


def _convert_deep_grey(image: Image.Image, version: int) -> tuple[Image.Image, str]:
    values = np.asarray(image)
    levels = np.rint(np.arange(2**16) / 257).astype(np.uint8)
    # In this TIFF 0 is white, which Pillow heeds only up to 8 bits.
    if version > 1 and getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0:
        levels = 255 - levels
    if isinstance(clear := image.info.get("transparency"), int):
        levels[clear] = 255
    return Image.fromarray(levels[values]).convert("RGB"), DARK if values.max() < 2**12 else BRIGHT


def _convert(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _turn_upright(image: Image.Image, original: Image.Image) -> Image.Image:
    try:
        orientation = original.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception:  # a viewer, too, shows an image whose metadata is broken
        return image
    if orientation not in range(2, 9):
        return image
    return image.transpose(Image.Transpose[_TURNS[int(orientation) - 2]])


def _name_content(content: bytes) -> str:
    if not content:
        return "empty"
    if content.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer; run `git lfs pull`"
    if content[4:8] == b"ftyp":
        return "HEIC or its kin, which Pillow cannot read; convert it to JPEG"
    return f"not {', '.join(FORMATS[:-1])} or {FORMATS[-1]}"
