"""From a file's bytes to the RGB image that a viewer would show."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from benchkit_datasets.images.files import Unreadable

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF")
MAX_PIXELS = 89_000_000
MAX_RATIO = 50
# What is noted of a image with 16 bits: whether it has values above those of a 12-bit camera.
DARK, BRIGHT = "dark", "bright"
_TOO_LARGE = f"over the limit of {MAX_PIXELS // 10**6} megapixels; shrink it"


@contextmanager
def decode_strictly() -> Iterator[None]:
    """Make Pillow strict. Its settings are global, so enter this outside the threads that decode."""
    before, ImageFile.LOAD_TRUNCATED_IMAGES = ImageFile.LOAD_TRUNCATED_IMAGES, False
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")  # of sizes, which we check, and of odd metadata
            yield
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = before


def decode_image(content: bytes, side: int) -> tuple[Image.Image, str]:
    """Return the image, and `DARK`, `BRIGHT` or nothing. A JPEG may shrink to `side` pixels a side."""
    try:
        image: Image.Image = Image.open(io.BytesIO(content), formats=FORMATS)
        _check_header(image)
        image.draft(None, (side, side))
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return _convert(image)
    except (Unreadable, MemoryError):
        raise
    except UnidentifiedImageError:
        raise Unreadable(_name_content(content)) from None
    except Image.DecompressionBombError:
        raise Unreadable(_TOO_LARGE) from None
    except Exception:  # the decoders raise a dozen kinds
        raise Unreadable("damaged or cut short") from None


def _check_header(image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise Unreadable(_TOO_LARGE)
    if max(image.size) > MAX_RATIO * min(image.size):
        raise Unreadable(f"a strip, over {MAX_RATIO} times as long as it is wide")
    if image.mode in ("I", "F"):
        raise Unreadable("signed or 32-bit pixels, which have no set range; save it with 8 or 16 bits")


def _convert(image: Image.Image) -> tuple[Image.Image, str]:
    if image.mode.startswith("I;16"):
        values = np.asarray(image)
        levels = np.rint(np.arange(2**16) / 257).astype(np.uint8)
        if isinstance(clear := image.info.get("transparency"), int):
            levels[clear] = 255
        return Image.fromarray(levels[values]).convert("RGB"), DARK if values.max() < 2**12 else BRIGHT
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB"), ""


def _name_content(content: bytes) -> str:
    if not content:
        return "empty"
    if content.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer; run `git lfs pull`"
    if content[4:8] == b"ftyp":
        return "HEIC or AVIF, which is not supported; convert it to JPEG"
    return f"not {', '.join(FORMATS[:-1])} or {FORMATS[-1]}"
