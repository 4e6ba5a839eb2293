import pytest
import torch


@pytest.fixture(autouse=True)
def keep_denormals():
    """The trainers flush denormal numbers for speed, which would otherwise hold for every later test."""
    yield
    torch.set_flush_denormal(False)
