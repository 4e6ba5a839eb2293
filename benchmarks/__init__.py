"""Benchmarks. Run one with `python -m benchmarks.NAME`."""

import os

# As the `lookalike` command does, and for the peers too: times are for one thread unless a table says not.
for _setting in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "RAYON_NUM_THREADS"):
    os.environ.setdefault(_setting, "1")
