from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image, ImageOps

import lookalike
from lookalike_core.errors import UnavailableError
from lookalike_vision.features import FEATURES, Bins, ImageContext
from lookalike_vision.models import Models
from lookalike_vision.network import SHIPPED_WEIGHTS, Network

CONTENT = FEATURES["content"]
PHOTOS = ("astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg")


def tinted_blue(photo):
    return ImageOps.colorize(ImageOps.mirror(photo).convert("L"), "#001030", "white", "#3f7fd0")


@pytest.fixture(scope="module")
def photos(samples):
    return {name: Image.open(samples / name).convert("RGB") for name in PHOTOS}


@pytest.fixture(scope="module")
def db(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for name, photo in photos.items():
        photo.save(folder / name)
    db = lookalike.open(folder.with_suffix(".idx"), create=True)
    db.index(folder)
    return db


@pytest.mark.parametrize("name", PHOTOS[:4])
def test_the_default_search_finds_the_same_thing_in_other_colours(db, photos, name):
    assert db.search(tinted_blue(photos[name])).hits[0].id.endswith(name)


def test_the_same_thing_outranks_the_same_colours_which_still_break_ties(photos, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    photos["coffee.png"].save(folder / "red_cup.png")
    tinted_blue(photos["coffee.png"]).save(folder / "blue_cup.png")
    tinted_blue(photos["chelsea.png"]).save(folder / "blue_cat.png")
    db = lookalike.open(tmp_path / "idx", create=True)
    db.index(folder)
    query = tinted_blue(photos["coffee.png"].crop((60, 0, 540, 380)))

    def ranked(**options):
        return [Path(hit.id).stem for hit in db.search(query, **options).hits]

    assert ranked() == ["blue_cup", "red_cup", "blue_cat"]
    assert ranked(by="color") == ["blue_cup", "blue_cat", "red_cup"]


@pytest.mark.parametrize(("left", "name"), [(0, "chelsea.png"), (450, "coffee.png")])
def test_a_region_finds_what_is_inside_it(db, photos, left, name):
    both = np.hstack([tinted_blue(photos[each]).resize((450, 300)) for each in ("chelsea.png", "coffee.png")])
    assert db.search(both, region=(left, 0, 450, 300)).hits[0].id.endswith(name)


def test_content_and_the_scene_come_from_one_pass(samples, monkeypatch):
    passes, run = [], Network.run
    monkeypatch.setattr(Network, "run", lambda self, **inputs: passes.append(self) or run(self, **inputs))
    context = ImageContext.of(samples / "coffee.png", Bins(), Models.find())
    vector = CONTENT.describe(context)
    FEATURES["salient"].describe(context)
    assert len(passes) == 1
    assert vector.shape == (CONTENT.dimensions(Bins()),) and np.linalg.norm(vector) == pytest.approx(1)


@pytest.mark.parametrize("size", [(1, 1), (3, 2000), (2000, 3), (64, 64)])
@pytest.mark.parametrize("colour", ["black", "white"])
def test_a_blank_picture_of_any_size_has_a_direction(tmp_path, size, colour):
    Image.new("RGB", size, colour).save(path := tmp_path / "blank.png")
    assert np.linalg.norm(CONTENT.describe(ImageContext.of(path, Bins(), Models.find()))) == pytest.approx(1)


def test_a_scene_model_without_the_embedding_still_gives_scenes_and_names_what_it_lacks(samples, tmp_path):
    model = onnx.load(SHIPPED_WEIGHTS / "scene.onnx")
    model.graph.output.pop()
    onnx.save(model, tmp_path / "scene.onnx")
    context = ImageContext.of(samples / "astronaut.png", Bins(), models := Models.find(tmp_path))
    assert len(context.scene.faces) == 1
    assert CONTENT.runs_on(Models.find()) and not CONTENT.runs_on(models)
    with pytest.raises(UnavailableError, match="no output 'content'"):
        CONTENT.describe(context)


def test_garments_find_their_own_kind(data):
    paths = sorted(data.glob("products/clothing/*/*"))[::4]
    vectors = np.array([CONTENT.describe(ImageContext.of(path, Bins(), Models.find())) for path in paths])
    kinds = np.array([path.parent.name for path in paths])
    nearest = (vectors @ vectors.T - 2 * np.eye(len(paths))).argmax(axis=1)
    assert np.mean(kinds[nearest] == kinds) > 0.35  # Chance is 0.06.
