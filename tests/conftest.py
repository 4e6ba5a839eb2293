import os
from pathlib import Path

import pytest
import skimage.data
from hypothesis import settings

from benchmarks.harness import DATA_SETTING, data_folder

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of labelled data."""
    if DATA_SETTING not in os.environ:
        pytest.skip(f"needs the labelled data: set {DATA_SETTING}")
    return data_folder()


@pytest.fixture(scope="session")
def samples():
    """The folder of photos that scikit-image ships: astronaut.png, coffee.png, chelsea.png, rocket.jpg."""
    return Path(skimage.data.__file__).parent
