"""The workers of a Dask cluster, for a build. Only descriptions come back from them."""

import os
from concurrent.futures import CancelledError, Future
from dataclasses import replace
from pathlib import Path
from typing import Any

from lookalike_core.errors import LookalikeError, UnavailableError
from lookalike_core.extras import require_extra
from lookalike_indexer.building.devices import delegating, require_gpu
from lookalike_indexer.building.workers import ReadOutcome, Request, run_task
from lookalike_indexer.describing import Describer
from lookalike_indexer.schema.columns import RECIPES
from lookalike_vision.models import Models

_WAIT_SECONDS = 30


class ClusterWorkers:
    def __init__(self, describer: Describer, scheduler: str, on_gpu: tuple[str, ...] = ()) -> None:
        require_extra("cluster", "distributed", "--scheduler")
        import distributed

        self._crash = distributed.KilledWorker
        self._arguments = describer, {name: describer.fingerprint(name) for name in describer.names}, on_gpu
        try:
            self._client = distributed.Client(scheduler, timeout=_WAIT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UnavailableError(f"the scheduler at {scheduler} can't be reached: {error}") from error
        try:
            self._client.wait_for_workers(1, _WAIT_SECONDS)
            for worker, problem in self._client.run(_problem, *self._arguments).items():
                if problem:
                    raise UnavailableError(f"the worker at {worker} is refused: {problem}")
        except (TimeoutError, ImportError, UnavailableError) as error:
            self._client.close()
            raise UnavailableError(f"the cluster can't be used: {error}") from error
        self.size: int = sum(self._client.nthreads().values())
        self._executor = self._client.get_executor(pure=False)

    def submit(self, task: list[Request]) -> Future[list[ReadOutcome]]:
        future: Future[list[ReadOutcome]] = self._executor.submit(_task, task, *self._arguments)
        return future

    def crashed(self, future: Future[list[ReadOutcome]]) -> bool:
        """Dask itself moves the tasks of a lost worker, and gives up on one only after several have died."""
        try:
            return isinstance(future.exception(), self._crash)
        except CancelledError:
            raise UnavailableError("the scheduler has gone: run the build again to resume it") from None

    def close(self) -> None:
        self._client.close()


def _task(task: list[Request], *arguments: Any) -> list[ReadOutcome]:
    """Run a task on a worker. Its models are checked each time, since workers can join at any moment."""
    return run_task(task, _on_worker(*arguments))


def _problem(*arguments: Any) -> str | None:
    try:
        _on_worker(*arguments)
    except LookalikeError as error:
        return str(error)
    return None


def _on_worker(describer: Describer, fingerprints: dict[str, str], on_gpu: tuple[str, ...]) -> Describer:
    """The describer with this machine's models: ``LOOKALIKE_MODELS``, else the index's, else the shipped."""
    own_models = {name for name, spec in describer.specs.items() if spec.model_input}
    if unknown := fingerprints.keys() - RECIPES.keys() - own_models:
        raise UnavailableError(f"its version of Lookalike has no {', '.join(unknown)}")
    folder = os.environ.get("LOOKALIKE_MODELS")
    if folder or not all(path.exists() for path in describer.models.paths.values()):
        models = Models.find(Path(folder) if folder else None).including(describer.model_names)
        describer = replace(describer, models=models)
    for name, fingerprint in fingerprints.items():
        if (own := describer.fingerprint(name)) != fingerprint:
            raise UnavailableError(
                f"a worker's {name} has the fingerprint {own}, not the index's {fingerprint}: give it the "
                "driver's version of Lookalike, and set its LOOKALIKE_MODELS to a copy of the index's models"
            )
    if not on_gpu:
        return describer
    from lookalike_vision.gpu.owner import run_here

    require_gpu()
    return delegating(describer, on_gpu, run_here)
