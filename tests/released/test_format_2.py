"""The examples of the manual that came with format 2 still run."""

import re
import shutil
from pathlib import Path

import pytest

from tests.test_docs import reader, run_examples  # noqa: F401

PAGES = dict(
    one.split("\n", 1) for one in Path(__file__).with_name("format-2.md").read_text().split("\n## ")[1:]
)
MAKE_THEIR_OWN = "readme", "first-steps", "command-line", "indexing"


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, reader, built_index, address):  # noqa: F811
    if page not in MAKE_THEIR_OWN:
        shutil.copytree(built_index, reader / "photos.idx")
    for table in re.findall(r"```csv\n(.*?)```", PAGES[page], re.DOTALL):
        (reader / "stock.csv").write_text(table)
    assert run_examples(PAGES[page], address)
