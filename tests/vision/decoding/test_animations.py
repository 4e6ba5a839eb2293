import io

import numpy as np
import pytest
from PIL import Image

from lookalike_vision.decoding import decode, preview

CARD = np.kron(np.random.default_rng(0).integers(256, size=(4, 6, 3)), np.ones((16, 16, 1))).astype(np.uint8)


def animation(frames, format):
    first, *rest = map(Image.fromarray, frames)
    first.save(file := io.BytesIO(), format, save_all=True, append_images=rest, lossless=True, quality=95)
    return file.getvalue()


def faded(ground, shares):
    return [np.uint8(share * CARD + (1 - share) * ground) for share in shares]


def error(picture, expected):
    return np.abs(picture.pixels - expected.astype(int)).mean()


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "AVIF"])
@pytest.mark.parametrize(("ground", "start"), [(0, 0.0), (255, 0.0), (0, 0.1)])
def test_a_fade_gives_the_picture_that_it_leads_to(format, ground, start):
    data = animation(faded(ground, [start, 0.3, 0.6, 1.0, 0.5, 0.0]), format)
    assert error(decode(data), CARD) < 5 and error(preview(data), CARD) < 5


@pytest.mark.parametrize("format", ["WEBP", "PNG"])
def test_a_fade_from_clear_gives_the_opaque_picture(format):
    frames = [np.dstack([CARD, np.full(CARD.shape[:2], alpha, np.uint8)]) for alpha in (0, 100, 255)]
    assert error(decode(animation(frames, format)), CARD) < 1


def test_an_animation_that_is_faint_throughout_keeps_its_first_frame():
    frames = faded(0, [0.1, 0.15])
    assert error(decode(animation(frames, "PNG")), frames[0]) == 0


def test_a_blank_first_page_stays_the_first_page():
    first, second = map(Image.fromarray, faded(255, [0.0, 1.0]))
    first.save(file := io.BytesIO(), "TIFF", save_all=True, append_images=[second])
    assert decode(file.getvalue()).pixels.min() == 255


@pytest.mark.parametrize("format", ["GIF", "PNG"])
def test_a_fade_that_is_cut_off_gives_the_best_frame_before_the_cut(format):
    frames = faded(0, [0.0, 0.6, 1.0])
    data = animation(frames, format)
    for end in range(len(animation(frames[:2], format)) + 8, len(data) - 30, 7):
        assert error(decode(data[:end]), frames[1]) < 1
