"""What a Python call costs beyond its arithmetic, on a row so short that there is next to none."""

import statistics
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import normfuse

ROUNDS = 41
CALLS = 2000


def calls_on(convert: Callable[[Any], Any]) -> dict[str, Callable[[], Any]]:
    x1, x2, gamma = (convert(np.ones(shape, np.float16)) for shape in [(1, 32), (1, 32), 32])
    out = normfuse.add_rms_norm_cast(x1, x2, gamma)
    y_and_rstd = out[1:3]
    return {
        "add_rms_norm_cast, out=": lambda: normfuse.add_rms_norm_cast(x1, x2, gamma, out=out),
        "add_rms_norm_cast": lambda: normfuse.add_rms_norm_cast(x1, x2, gamma),
        "rms_norm, out=": lambda: normfuse.rms_norm(x1, gamma, out=y_and_rstd),
        "rms_norm": lambda: normfuse.rms_norm(x1, gamma),
    }


def main() -> None:
    kinds = {"NumPy": np.asarray, "PyTorch": torch.from_numpy}
    calls = {
        f"{kind}, {how}": call
        for kind, convert in kinds.items()
        for how, call in calls_on(convert).items()
    }
    rounds = [
        [timeit.timeit(call, number=CALLS) / CALLS for call in calls.values()]
        for _ in range(ROUNDS)
    ]
    for name, times in zip(calls, zip(*rounds, strict=True), strict=True):
        print(f"{name}: {statistics.median(times) * 1e6:.2f} us")


if __name__ == "__main__":
    main()
