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


def test_with_room_to_spare_sizes_stay_and_the_divergence_is_at_a_minimum():
    boxes = boxes_of([Item(Size(120, 80))] * 4)
    assert (boxes[:, 2:] == (120, 80)).all()
    _, gradient = divergence((boxes[:, :2] + boxes[:, 2:] / 2) / (1200, 800), boxes[:, 2:] / (1200, 800))
    assert np.abs(gradient).max() < 0.02


@pytest.mark.parametrize("seed", range(10))
def test_the_cells_of_a_template_are_put_back_together(seed):
    cells = random_template(2 + seed % 5, CollageOptions(width=1200, height=800, seed=seed))
    assert boxes_of([Item(cell.size) for cell in cells])[:, 2:].prod(axis=1).sum() > 0.95 * 1200 * 800


def test_twenty_photos_shrink_by_one_factor_and_cover_the_canvas():
    sizes = np.random.default_rng(0).choice([(4000, 3000), (3000, 4000), (4500, 3000), (3000, 3000)], 20)
    shrunk = boxes_of([Item(Size(*size)) for size in sizes.tolist()])[:, 2:]
    assert shrunk == pytest.approx(sizes * shrunk.sum() / sizes.sum(), abs=1)
    assert shrunk.prod(axis=1).sum() > 0.75 * 1200 * 800


def test_a_weight_scales_the_area():
    boxes = boxes_of([Item(Size(400, 300), weight=4), Item(Size(400, 300))])
    assert boxes[:, 2:].tolist() == [[400, 300], [200, 150]]
