"""Each library in a process of its own, which is stopped whenever it is not its turn.

So each may spin its threads as it likes, and none takes a core from another.
"""

import gc
import importlib
import multiprocessing
import os
import signal
import time
import timeit
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from cases import Array, Case, Runners

_SECONDS_PER_TURN = 0.004
_SAMPLE = 4099


def _sample(result: Any) -> Array:
    """Elements from all over it."""
    flat = result.reshape(-1)[:: max(1, len(result.reshape(-1)) // _SAMPLE) | 1]
    return np.array(flat.tolist(), np.float64)


class _Library:
    def __init__(self, name: str) -> None:
        self._module = importlib.import_module(f"with_{name}")
        self._runners: Runners = {}

    def version(self) -> str:
        return str(self._module.VERSION)

    def prepare(self, case: Case) -> dict[str, list[Array]]:
        """Returns a sample of each runner's results."""
        self._runners.clear()
        gc.collect()
        self._runners = self._module.runners(case)
        samples = {}
        for name, run in self._runners.items():
            results = getattr(self._module, "in_order", lambda same: same)(run())
            several = results if isinstance(results, list | tuple) else [results]
            samples[name] = [_sample(result) for result in several]
        return samples

    def turn(self, name: str) -> float:
        """Seconds per call, once the caches are as this runner leaves them."""
        run = self._runners[name]
        start, calls = time.perf_counter(), 0
        while time.perf_counter() - start < _SECONDS_PER_TURN:
            run()
            calls += 1
        return timeit.timeit(run, number=calls) / calls / getattr(run, "repeats", 1)


def _serve(name: str, pipe: Connection) -> None:
    # A stopped process gets its whole group hung up on, should the shell that started it end.
    os.setpgid(0, 0)
    try:
        library = _Library(name)
    except ImportError as error:
        return pipe.send(error)
    pipe.send(None)
    while True:
        method, arguments = pipe.recv()
        pipe.send(getattr(library, method)(*arguments))


class Worker:
    """It gets the present environment. ImportError if the library is missing."""

    def __init__(self, name: str) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(name, far_end))
        self._process.start()
        far_end.close()
        if (error := self._pipe.recv()) is not None:
            raise error

    def ask(self, method: str, *arguments: Any) -> Any:
        assert self._process.pid is not None
        os.kill(self._process.pid, signal.SIGCONT)
        self._pipe.send((method, arguments))
        answer = self._pipe.recv()
        os.kill(self._process.pid, signal.SIGSTOP)
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.join()
