import pytest

from lookalike_vision.models import Models
from lookalike_vision.relations import vocabulary_of


@pytest.fixture(scope="session")
def vocabulary():
    return vocabulary_of(Models.find().including(["relations"])["relations"])
