import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

from lookalike_vision.collage import CollageOptions, Item, arrange, random_template
from lookalike_vision.collage.scatter import divergence
from lookalike_vision.geometry import Size

OPTIONS = CollageOptions(layout="scatter", width=1200, height=800)


def boxes_of(items):
    return np.array([tile.box for tile in arrange(items, OPTIONS).tiles])


def test_the_divergence_and_its_gradient_match_the_definition():
    centres, sizes = np.random.default_rng(0).uniform(0.1, 0.9, (2, 5, 2))
    points = (np.indices((22, 22)).reshape(2, -1).T + 0.5) / 22

    def slow(flat):
        bells = zip(flat.reshape(-1, 2), sizes / 2, strict=True)
        return -np.log(np.mean([multivariate_normal(*bell).pdf(points) for bell in bells], axis=0)).mean()

    value, gradient = divergence(centres, sizes)
    assert value == pytest.approx(slow(centres.ravel()))
    assert gradient.ravel() == pytest.approx(approx_fprime(centres.ravel(), slow), abs=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_the_cells_of_a_template_are_put_back_together(seed):
    cells = random_template(2 + seed % 5, CollageOptions(width=1200, height=800, seed=seed))
    items = [Item(cell.size, weight=cell.width * cell.height) for cell in cells]
    assert boxes_of(items)[:, 2:].prod(axis=1).sum() > 0.95 * 1200 * 800


def test_twenty_photos_get_one_area_and_cover_the_canvas():
    sizes = np.random.default_rng(0).choice([(4000, 3000), (300, 400), (4500, 3000), (90, 90)], 20)
    areas = boxes_of([Item(Size(*size)) for size in sizes.tolist()])[:, 2:].prod(axis=1)
    assert areas == pytest.approx(areas.mean(), rel=0.02)
    assert areas.sum() > 0.75 * 1200 * 800


@pytest.mark.parametrize("size", [Size(40, 30), Size(4000, 3000)])
def test_resolution_changes_nothing(size):
    others = [Item(Size(400, 300)), Item(Size(300, 400))] * 4
    np.testing.assert_array_equal(boxes_of([*others, Item(size)]), boxes_of([*others, Item(Size(400, 300))]))


def test_a_long_panorama_does_not_shrink_the_others():
    areas = boxes_of([Item(Size(400, 300))] * 6 + [Item(Size(30_000, 500))])[:, 2:].prod(axis=1)
    assert areas.sum() > 0.6 * 1200 * 800


def test_a_weight_scales_the_area():
    large, small = boxes_of([Item(Size(40, 30), weight=4), Item(Size(400, 300))])[:, 2:]
    assert large == pytest.approx(2 * small, abs=1)
