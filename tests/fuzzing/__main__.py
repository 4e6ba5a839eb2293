"""Fuzzes one parser, guided by coverage, on Linux: ``python -m tests.fuzzing TARGET FOLDER [SECONDS]``.

It needs ``pip install atheris``, and runs for 600 seconds of processor time unless told otherwise. FOLDER
keeps the inputs that reached new code, so a later run goes on from there. The first input that shows each
fault is saved there as ``fault-*``, and a crash of the process as ``crash-*``. Either gives the status 1.
"""

import os
import resource
import signal
import sys
import time
import traceback
import warnings
import zlib
from pathlib import Path
from random import Random

import atheris

from tests.fuzzing.mutations import stretched

_INPUT_SECONDS, _INPUT_MEMORY = 3, 256 * 2**20
"""For each input, the most processor time, and the most by which the process's peak memory may rise."""
_STRETCHED_BYTES, _STRETCHED_SHARE = 200_000, 0.003
_REPORT_SECONDS = 5


class OverCap(BaseException):
    """No ``except Exception`` in a parser can hide it."""


def _out_of_time(*_):
    raise OverCap("time")


def _peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def _run_capped(target, data):
    before = _peak_memory()
    signal.setitimer(signal.ITIMER_PROF, _INPUT_SECONDS)
    try:
        target(data)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    if _peak_memory() - before > _INPUT_MEMORY:
        raise OverCap("memory")


def main(name, folder, seconds=600):
    with atheris.instrument_imports(include=["lookalike_indexer", "lookalike_vision"]):
        from tests.fuzzing.targets import TARGETS

    target, seeds = TARGETS[name]
    (corpus := Path(folder, "corpus")).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGPROF, _out_of_time)
    start, reported, runs, faults = time.process_time(), 0, 0, set()

    def run(data):
        nonlocal reported, runs
        runs += 1
        if zlib.crc32(data) < _STRETCHED_SHARE * 2**32:
            data = stretched(data, _STRETCHED_BYTES, Random(data))
        try:
            _run_capped(target, data)
        except (Exception, OverCap) as error:
            place = traceback.extract_tb(error.__traceback__)[-1 - (error.args == ("time",))]
            if (fault := f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}") not in faults:
                faults.add(fault)
                Path(folder, f"fault-{fault}").write_bytes(data)
                traceback.print_exc()
        if (spent := time.process_time() - start) > min(reported + _REPORT_SECONDS, float(seconds)):
            reported = spent
            print(f"{name}: {runs} inputs in {spent:.0f} processor seconds, {len(faults)} faults", flush=True)
            if spent > float(seconds):
                os._exit(bool(faults))

    # libFuzzer's own timeout counts wall time, which a busy machine would use up.
    options = ["-timeout=86400", "-report_slow_units=86400", "-max_len=4096", f"-artifact_prefix={folder}/"]
    atheris.Setup([sys.argv[0], str(corpus), *options], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
