"""One picture saved again is a copy, and two pictures are not."""

import numpy as np
import pytest
from PIL import Image

from benchkit_datasets import Pictures

pytestmark = pytest.mark.usefixtures("model")


def draw(seed):
    blots = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), dtype=np.uint8)
    return Image.fromarray(blots).resize((160, 120))


def test_another_quality_size_or_format_is_a_copy(plant, model):
    top = plant("a", "b", count=0)
    for number in range(6):
        stem = top / "ab"[number % 2] / str(number)
        draw(number).save(f"{stem}.png")
        draw(number).save(f"{stem}.jpg", quality=70)
        draw(number).resize((100, 75)).save(f"{stem}.webp", quality=90)
    assert Pictures(top).survey().columns["copy"].tolist() == np.repeat(range(0, 18, 3), 3).tolist()
    assert len(Pictures(top, duplicates="drop").survey().y) == 6 and not model.asked


def test_flat_images_are_copies_only_with_the_same_pixels(plant):
    top, pixels = plant("a", "b", count=0), np.full((64, 64), 200, np.uint8)
    Image.fromarray(pixels).save(top / "a/0.png")
    Image.fromarray(pixels).save(top / "a/1.bmp")
    pixels[5, 5] = 190
    Image.fromarray(pixels).save(top / "b/0.png")
    assert Pictures(top).survey().columns["copy"].tolist() == [0, 0, 1]


def test_the_many_images_of_a_fixed_camera_are_no_copies_but_limit_the_verdict(plant):
    top = plant("a", "b", count=0)
    for number in range(30):
        (image := draw(0)).putpixel((5 * number, 60), (0, 0, 0))
        image.save(top / "ab"[number % 2] / f"{number}.png")
    data = Pictures(top).survey()
    assert "copy" not in data.columns and "30 near-duplicate" in data.limits[0]


@pytest.mark.long
@pytest.mark.parametrize("name", ["eurosat-small", pytest.param("caltech101-small", marks=pytest.mark.full)])
def test_distinct_photographs_are_no_copies(find_data, name):
    data = Pictures(find_data(f"images/{name}.zip")).survey()
    assert "copy" not in data.columns and not data.limits
