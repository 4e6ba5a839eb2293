"""Benchmarks. Run one with ``python -m benchmarks.FOLDER.NAME``.

The Makefile lists the runners. No runner imports another: they share ``harness``, the other modules of these
folders, and ``tests.fixtures``.
"""

import os

# As the `lookalike` command does, and for the peers too: times are for one thread unless a table says not.
for _setting in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "RAYON_NUM_THREADS"):
    os.environ.setdefault(_setting, "1")
