import pytest

import lookalike


@pytest.fixture(params=["folder", "server"])
def db(request, collection):
    """The same index, opened and through a server."""
    is_local = request.param == "folder"
    with (
        lookalike.open(collection.folder)
        if is_local
        else lookalike.connect(request.getfixturevalue("address")) as one
    ):
        yield one
