"""An image decodes to what a viewer shows, or is refused with its cause."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile, PngImagePlugin, features

from benchkit_datasets.folders.files import Unreadable
from benchkit_datasets.images.decoding import BRIGHT, DARK, decode_image, decode_strictly

PIXELS = np.random.default_rng(0).integers(0, 256, (24, 32, 3), dtype=np.uint8)
GREY = PIXELS[:, :, 0]


def decode(content, side=448):
    with decode_strictly():
        return np.asarray(decode_image(content, side)[0])


# How a camera stores the upright image, for each orientation of the EXIF standard.
STORED = {
    1: PIXELS,
    2: PIXELS[:, ::-1],
    3: PIXELS[::-1, ::-1],
    4: PIXELS[::-1],
    5: PIXELS.swapaxes(0, 1),
    6: np.rot90(PIXELS),
    7: PIXELS[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(PIXELS, -1),
}


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", STORED)
def test_a_rotated_image_comes_upright(encode, orientation, format):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert np.array_equal(decode(encode(STORED[orientation], format, exif=exif, lossless=True)), PIXELS)


@pytest.mark.parametrize(("format", "order"), [("PNG", "<"), ("TIFF", "<"), ("TIFF", ">")])
def test_sixteen_bits_give_the_exact_pixels(encode, format, order):
    content = encode((GREY.astype(int) * 257).astype(f"{order}u2"), format)
    assert np.array_equal(decode(content), np.dstack([GREY] * 3))
    assert decode_image(content, 1)[1] == BRIGHT
    assert decode_image(encode(GREY.astype(np.uint16) * 16, format), 1)[1] == DARK


def test_a_deep_tiff_in_which_zero_is_white(encode):
    entry = struct.pack("<HHIH", 262, 3, 1, 1)
    content = encode(GREY.astype(np.uint16) * 257, "TIFF").replace(entry, entry[:-2] + bytes(2))
    assert np.array_equal(decode(content)[:, :, 0], 255 - GREY)
    assert np.array_equal(np.asarray(decode_image(content, 448, version=1)[0])[:, :, 0], GREY)


def make_chunk(body):
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


@pytest.mark.parametrize(("factor", "depth"), [(16, DARK), (257, BRIGHT)])
def test_deep_colour_from_a_twelve_bit_camera_is_noted(factor, depth):
    lines = b"".join(b"\0" + (line.astype(int) * factor).astype(">u2").tobytes() for line in PIXELS)
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", 32, 24, 16, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(lines),
        b"IEND",
    )
    assert decode_image(b"\x89PNG\r\n\x1a\n" + b"".join(map(make_chunk, chunks)), 1)[1] == depth


def test_odd_metadata_does_not_make_an_image_unreadable(encode):
    # Orientation 6, and a text where the resolution should be a fraction.
    tags = struct.pack("<HHHII", 2, 274, 3, 1, 6) + struct.pack("<HHI4sI", 282, 2, 3, b"72", 0)
    assert decode(encode(PIXELS, "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0" + tags)).shape == (32, 24, 3)
    for format in ("PNG", "WEBP"):
        assert np.array_equal(decode(encode(PIXELS, format, exif=b"no tags here", lossless=True)), PIXELS)
    (history := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", "x" * 2_000_000, zip=True)
    assert np.array_equal(decode(encode(PIXELS, pnginfo=history)), PIXELS)


@pytest.mark.skipif("avif" not in features.get_supported_modules(), reason="needs a Pillow with AVIF")
def test_avif(encode):
    np.testing.assert_allclose(decode(encode(GREY, "AVIF", quality=100))[:, :, 0], GREY, atol=2)


def test_clear_pixels_are_white(encode):
    rgba = np.array([[[0, 0, 0, 0], [200, 0, 0, 255], [0, 0, 0, 51]]], np.uint8)
    assert decode(encode(rgba)).tolist() == [[[255] * 3, [200, 0, 0], [204] * 3]]
    assert decode(encode(rgba[:, :, 2:])).tolist() == [[[255] * 3, [0] * 3, [204] * 3]]
    palette = Image.fromarray(rgba[:, :2, :3]).quantize(2)
    for format in ("PNG", "GIF"):
        content = encode(palette, format, transparency=palette.getpixel((0, 0)))
        assert decode(content).tolist() == [[[255] * 3, [200, 0, 0]]]


def test_grey_and_cmyk_become_rgb(encode):
    assert np.array_equal(decode(encode(GREY)), np.dstack([GREY] * 3))
    red = Image.new("CMYK", (8, 8), (0, 255, 255, 0))
    np.testing.assert_allclose(decode(encode(red, "JPEG"))[0, 0], [255, 0, 0], atol=2)


def test_of_several_frames_the_first_is_taken(encode):
    content = encode(PIXELS, "TIFF", save_all=True, append_images=[Image.new("RGB", (32, 24))])
    assert np.array_equal(decode(content), PIXELS)


def test_a_large_jpeg_is_decoded_no_larger_than_needed_and_upright(encode):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert decode(encode(Image.new("RGB", (1200, 800)), "JPEG", exif=exif), side=150).shape == (300, 200, 3)


def claim_size(png, width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda encode: encode(PIXELS, "JPEG")[:-200], "cut short"),
        (lambda encode: encode(PIXELS)[:-200], "cut short"),
        (lambda encode: b"", "empty"),
        (lambda encode: b"version https://git-lfs.github.com/spec/v1\noid sha256:0", "git lfs pull"),
        (lambda encode: b"\0\0\0\x18ftypheic\0\0\0\0", "HEIC"),
        (lambda encode: encode(PIXELS, "PPM"), "not JPEG, PNG"),
        (lambda encode: encode(PIXELS, "EPS"), "not JPEG, PNG"),
        (lambda encode: claim_size(encode(GREY), 10_000, 9_000), "89 megapixels"),
        (lambda encode: claim_size(encode(GREY), 20_000, 20_000), "89 megapixels"),
        (lambda encode: encode(Image.new("L", (100, 1))), "strip"),
        (lambda encode: encode(GREY.astype(np.int32), "TIFF"), "32-bit"),
        (lambda encode: encode(GREY.astype(np.float32), "TIFF"), "32-bit"),
    ],
)
@pytest.mark.parametrize("side", [1, 448])
def test_refusals(encode, make, cause, side, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)  # as many a training script sets it
    with pytest.raises(Unreadable, match=cause):
        decode(make(encode), side)
    assert ImageFile.LOAD_TRUNCATED_IMAGES
