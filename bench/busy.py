"""A call's mean time on all threads against one, while other processes keep every core busy."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np

import normfuse


def mean_seconds(x: np.ndarray, threads: int) -> float:
    normfuse.set_num_threads(threads)
    out = (np.empty_like(x), normfuse.SKIP)
    start, calls = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < 0.2:
        normfuse.rms_norm(x, out=out)
        calls += 1
    return seconds / calls


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    for others in (0, cores // 2, cores, 2 * cores):
        with ExitStack() as stack:
            for _ in range(others):
                spinner = stack.enter_context(
                    subprocess.Popen([sys.executable, "-c", "while 1: 0"])
                )
                stack.callback(spinner.kill)
            for rows in (32, 256, 4096):
                x = np.ones((rows, 4096), np.float16)
                one, many = np.mean([[mean_seconds(x, n) for n in (1, cores)] for _ in range(4)], 0)
                print(f"{others} busy, {rows}x4096: {many / one:.2f} of the time on one thread")


if __name__ == "__main__":
    main()
