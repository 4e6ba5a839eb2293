"""Flickr's justified-layout, the peer of the layout ``rows``, run by Node.js."""

import json
import subprocess
from functools import cache
from tempfile import TemporaryDirectory

from lookalike_vision.collage import CollageOptions
from lookalike_vision.geometry import Box, Size

_PACKAGE = "justified-layout@4.1.0"
_SCRIPT = """
const layOut = require("justified-layout");
const { sets, config } = JSON.parse(require("fs").readFileSync(0, "utf8"));
const all = () => sets.map((aspects) => layOut(aspects, config).boxes);
all();
const start = performance.now();
const layouts = all();
console.log(JSON.stringify({ layouts, ms: (performance.now() - start) / sets.length }));
"""


def flickr_rows(sets: list[list[Size]], options: CollageOptions) -> tuple[list[list[Box]], float]:
    """The boxes for each set of pictures, and the milliseconds that a set takes inside Node.js."""
    config = {
        "containerWidth": options.width,
        "containerPadding": options.margin,
        "boxSpacing": options.gap,
        "targetRowHeight": options.row_height,
    }
    request = {"sets": [[size.width / size.height for size in sizes] for sizes in sets], "config": config}
    output = subprocess.check_output(
        ["node", "-e", _SCRIPT], input=json.dumps(request).encode(), cwd=_installed().name
    )
    answer = json.loads(output)
    layouts = [
        [Box(*(round(box[key]) for key in ("left", "top", "width", "height"))) for box in boxes]
        for boxes in answer["layouts"]
    ]
    return layouts, answer["ms"]


@cache
def _installed() -> TemporaryDirectory[str]:
    folder = TemporaryDirectory()
    flags = ["--silent", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix", folder.name]
    subprocess.run(["npm", "install", *flags, _PACKAGE], check=True)
    return folder
