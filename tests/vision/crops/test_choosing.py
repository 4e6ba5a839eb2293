from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookalike_core.errors import InvalidInputError
from lookalike_vision.crops import CropOptions, choose_crops, choose_many
from lookalike_vision.geometry import Box, Size
from lookalike_vision.scene import Scene

SIZE = Size(1000, 500)
ZOOM = CropOptions(method="zoom")


def scene_of(attention=None, subject=None, faces=()):
    """Cells of 25 pixels over SIZE. Maps are boxes or arrays, and faces are boxes."""

    def drawn(what):
        if isinstance(what, np.ndarray):
            return what
        values = np.zeros((20, 40), np.uint8)
        if what:
            values[what.y // 25 : what.bottom // 25, what.x // 25 : what.right // 25] = 255
        return values

    corners = np.array([(f.x, f.y, f.right, f.bottom) for f in faces]).reshape(-1, 4) / (*SIZE, *SIZE)
    return Scene(drawn(attention), drawn(subject), corners, np.zeros((len(faces), 5, 2)))


def crop_of(scene, aspect, options=None):
    return choose_crops(scene, SIZE, [aspect], options or CropOptions())[0]


def holds(outer, inner):
    return (
        outer.x <= inner.x
        and outer.y <= inner.y
        and outer.right >= inner.right
        and outer.bottom >= inner.bottom
    )


def random_scene(seed):
    chance = np.random.default_rng(seed)
    attention, subject = (chance.random((2, 20, 40)) ** chance.choice([0, 1, 30, 3000]) * 255).astype(
        np.uint8
    )
    sides = chance.integers(20, 200, chance.choice([0, 1, 2, 5, 16]))
    faces = [Box(chance.integers(1000 - side), chance.integers(500 - side), side, side) for side in sides]
    return scene_of(attention, subject, faces), faces


sides = st.one_of(st.integers(1, 20), st.integers(1, 9000))
aspects = st.tuples(st.integers(1, 40), st.integers(1, 40))
seeds = st.integers(0, 10_000)


@settings(max_examples=400)
@given(seeds, sides, sides, aspects, st.sampled_from(["largest", "zoom", "center"]), st.booleans())
def test_boxes_lie_inside_and_match_the_shape_to_a_pixel(seed, width, height, aspect, method, pad):
    options = CropOptions(method=method, pad=pad and method != "center", min_size=seed % 300)
    crop, free = choose_crops(random_scene(seed)[0], Size(width, height), [aspect, None], options)
    for each in (crop, free):
        assert holds(Box(0, 0, width, height), each.box) and holds(each.frame, each.box)
        assert min(each.box.size) >= 1 and all(type(value) is int for value in each.box)
        assert 0 <= each.retained <= 1
    ratio, frame = aspect[0] / aspect[1], crop.frame
    assert min(abs(frame.width - frame.height * ratio), abs(frame.height - frame.width / ratio)) <= 1
    assert options.pad or frame == crop.box
    assert method == "zoom" or crop.box.width == width or crop.box.height == height


@settings(max_examples=200)
@given(seeds, aspects)
def test_no_other_place_holds_more_faces_of_a_group(seed, aspect):
    chance = np.random.default_rng(seed)
    sides = chance.integers(60, 100, chance.choice([1, 2, 5, 16]))
    faces = [Box(chance.integers(1000 - side), chance.integers(500 - side), side, side) for side in sides]
    scene = scene_of(chance.integers(200, 256, (20, 40), np.uint8), faces=faces)
    box = crop_of(scene, aspect).box
    places = [Box(x, y, *box.size) for x in range(1001 - box.width) for y in range(501 - box.height)]
    # Faces are rounded outward, by up to a pixel.
    roomy = [Box(f.x - 1, f.y - 1, f.width + 2, f.height + 2) for f in faces]
    most = max(sum(holds(place, face) for face in roomy) for place in places)
    assert sum(holds(box, face) for face in faces) >= most


@given(seeds, aspects)
def test_retained_is_the_share_of_attention_and_near_the_best(seed, aspect):
    attention = (np.random.default_rng(seed).random((20, 40)) ** 20 * 255).astype(np.uint8)
    full = np.kron(attention / attention.sum() / 625, np.ones((25, 25)))
    crop = crop_of(scene_of(attention), aspect)
    box = crop.box
    assert crop.retained == pytest.approx(full[box.y : box.bottom, box.x : box.right].sum())
    axis = int(box.height < 500)
    # It gives up a little to stay near the middle, and not to cut through a peak.
    assert crop.retained >= np.convolve(full.sum(axis), np.ones(box.size[axis]), "valid").max() - 0.1


def test_a_head_with_no_face_found_is_not_cut_through():
    attention = np.zeros((20, 40), np.uint8)
    attention[6:18, 4:36], attention[5:7, 20] = 30, 255
    box = crop_of(scene_of(attention), (10, 3)).box
    assert not 125 < box.y < 175


@pytest.mark.parametrize("level", [0, 255])
def test_a_flat_map_gives_the_middle(level):
    crop = crop_of(scene_of(np.full((20, 40), level, np.uint8)), (1, 1))
    assert crop.box == Box(250, 0, 500, 500)
    assert crop.retained == pytest.approx(0.5)


def test_a_small_subject_is_put_in_the_middle():
    assert crop_of(scene_of(Box(600, 200, 100, 100)), (1, 1)).box.x == pytest.approx(400, abs=10)


def test_the_subject_counts_beyond_where_people_look():
    body = Box(100, 100, 475, 300)
    assert holds(crop_of(scene_of(Box(500, 100, 75, 75), body), (1, 1)).box, body)


def test_a_face_outranks_attention_and_gets_headroom():
    box = crop_of(scene_of(Box(0, 400, 1000, 100), faces=[Box(400, 100, 80, 100)]), (4, 1)).box
    assert box.y == pytest.approx(55, abs=1)


MODEL, HER_FACE = Box(100, 25, 200, 475), Box(160, 30, 80, 90)
PASSERS_BY = [Box(x, 300, 40, 45) for x in (600, 700, 800)]


@pytest.mark.parametrize("aspect", [(6, 1), (1, 2)])
@pytest.mark.parametrize("count", [1, 3])
def test_the_subjects_face_outranks_any_number_of_bystanders(aspect, count):
    attention = scene_of(HER_FACE).attention | scene_of(Box(575, 275, 300, 100)).attention // 2
    scene = scene_of(attention, MODEL, [HER_FACE, *PASSERS_BY[:count]])
    assert holds(crop_of(scene, aspect).box, HER_FACE)


def test_a_bystander_does_not_outrank_a_subject_whose_face_was_not_found():
    assert holds(crop_of(scene_of(HER_FACE, MODEL, PASSERS_BY), (1, 2)).box, MODEL)


def test_a_bystander_is_kept_whole_where_there_is_room():
    passer_by = Box(560, 300, 40, 45)
    attention = scene_of(HER_FACE).attention | scene_of(Box(550, 300, 75, 50)).attention // 2
    box = crop_of(scene_of(attention, MODEL, [HER_FACE, passer_by]), (1, 1)).box
    assert holds(box, HER_FACE) and holds(box, passer_by)


def test_tight_room_is_shared_between_both_sides():
    box = crop_of(scene_of(Box(0, 0, 100, 500), faces=[Box(400, 100, 200, 200)]), (220, 500)).box
    assert box.x == pytest.approx(390, abs=1)


def test_a_face_too_wide_for_the_shape_is_centred():
    box = crop_of(scene_of(Box(0, 0, 100, 500), faces=[Box(400, 50, 300, 400)]), (1, 5)).box
    assert box.x == pytest.approx(500, abs=1)


def test_a_face_that_is_left_out_is_not_cut():
    faces = [Box(100, 100, 60, 60), Box(200, 100, 60, 60), Box(560, 100, 60, 60)]
    assert crop_of(scene_of(Box(100, 0, 500, 500), faces=faces), (1, 1)).box.right <= 560


@given(seeds, st.sampled_from([(1, 3), (9, 16), (1, 1), (4, 3)]))
def test_a_mirrored_scene_gives_the_mirrored_crop(seed, aspect):
    attention = (np.random.default_rng(seed).random((20, 40)) ** 9 * 255).astype(np.uint8)
    faces = [Box(125, 125, 125, 125), Box(750, 125, 125, 125)]
    box = crop_of(scene_of(attention, faces=faces), aspect).box
    mirrored = crop_of(scene_of(attention[:, ::-1].copy(), faces=faces), aspect).box
    assert mirrored.x == pytest.approx(1000 - box.right, abs=3)


def test_kept_regions_outrank_faces_and_faces_join_them_where_they_fit():
    scene = scene_of(Box(0, 0, 100, 100), faces=[Box(20, 50, 80, 80), Box(900, 50, 60, 60)])
    logo = Box(600, 400, 50, 50)
    for options in (CropOptions(keep=(logo,)), CropOptions(keep=(logo,), method="zoom")):
        box = crop_of(scene, (1, 1), options).box
        assert holds(box, logo) and holds(box, Box(900, 50, 60, 60))


def test_the_salient_box_follows_threshold_and_minimum_size():
    attention = np.zeros((20, 40), np.uint8)
    attention[4:16, 8:24], attention[8:12, 12:16] = 153, 255
    scene = scene_of(attention)
    assert crop_of(scene, None).box == pytest.approx((200, 100, 400, 300), abs=6)
    assert crop_of(scene, None, CropOptions(threshold=0.8)).box == pytest.approx((250, 150, 200, 200), abs=6)
    tight = CropOptions(threshold=0.8, min_size=0)
    assert crop_of(scene, None, tight).box == pytest.approx((300, 200, 100, 100), abs=11)


def test_zoom_grows_the_salient_box_towards_the_most_attention():
    attention = np.zeros((20, 40), np.uint8)
    attention[6:14, 16:24], attention[6:14, 24:36] = 255, 60
    scene = scene_of(attention)
    salient, box = crop_of(scene, None).box, crop_of(scene, (2, 1), ZOOM).box
    assert (box.y, box.height) == (salient.y, salient.height)
    assert holds(box, salient) and box.x > salient.x - 30


def test_zoom_slides_the_largest_box_where_growing_would_leave_the_picture():
    assert crop_of(scene_of(Box(100, 200, 700, 100)), (1, 1), ZOOM).box.size == (500, 500)


def test_padding_comes_only_when_the_subject_does_not_fit():
    subject = Box(100, 100, 700, 200)
    scene, options = scene_of(subject, subject), CropOptions(pad=True)
    padded, plain = choose_crops(scene, SIZE, [(1, 1), (3, 2)], options)
    assert (padded.box, padded.frame) == (Box(100, 0, 700, 500), Box(100, -100, 700, 700))
    assert plain.frame == plain.box and holds(plain.box, subject)


def test_the_centre_crop_ignores_the_scene():
    crop = crop_of(scene_of(Box(0, 0, 100, 100)), (1, 1), CropOptions(method="center"))
    assert (crop.box, crop.retained) == (Box(250, 0, 500, 500), 0)


@pytest.mark.parametrize("shape", [(0, 1), (-1, 1), (np.nan, 1), (1, np.inf)])
def test_bad_shapes_are_refused(shape):
    with pytest.raises(InvalidInputError, match="shape"):
        crop_of(scene_of(Box(0, 0, 100, 100)), shape)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "best"},
        {"threshold": 1.5},
        {"threshold": float("nan")},
        {"min_size": -1},
        {"keep": (Box(0, 0, 0, 5),)},
        {"keep": (Box(1000, 0, 5, 5),)},
        {"keep": (Box(0, 0, 5, 5),) * 65},
        {"method": "center", "pad": True},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InvalidInputError):
        crop_of(scene_of(), (1, 1), CropOptions(**options))


@pytest.mark.parametrize("method", ["largest", "zoom"])
def test_crops_chosen_together_are_those_chosen_alone(method):
    pictures = [(random_scene(seed)[0], Size(300 + 70 * seed, 900 - 50 * seed)) for seed in range(12)]
    aspects, options = [(1, 1), None, (1, 3), (16, 9)], CropOptions(method=method)
    assert choose_many(pictures, aspects, options) == [
        choose_crops(*one, aspects, options) for one in pictures
    ]


@pytest.mark.parametrize("foreground", [None, (0.0, 0.25, 0.5, 1.0)])
def test_a_doubtful_face_is_stored_and_held_only_where_it_draws_attention(foreground):
    figure, head = scene_of(Box(100, 0, 500, 500), Box(100, 0, 300, 500)), Box(500, 0, 80, 80)
    stored = replace(figure, doubtful_face=head.to_relative(SIZE), foreground=foreground).rounded()
    assert Scene.from_bytes(stored.to_bytes()).foreground == foreground and not len(stored.faces)
    assert holds(crop_of(stored, (1, 2)).box, head) and not holds(crop_of(figure, (1, 2)).box, head)
    view = scene_of(Box(100, 0, 200, 500))
    assert crop_of(replace(view, doubtful_face=head.to_relative(SIZE)), (1, 2)) == crop_of(view, (1, 2))


def test_a_face_that_barely_fits_has_equal_room_above_and_below():
    assert crop_of(scene_of(faces=[Box(400, 125, 200, 250)]), (1000, 280)).box.y == 110
