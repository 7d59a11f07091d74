"""A planned call from C++, and the loops that only move its bytes. They have data of their own."""

import ctypes
import os
import weakref
from ctypes import c_int64, c_void_p

from cases import Case, Runners, repeats_of

VERSION = ""
library = ctypes.CDLL(os.environ["NORMFUSE_NATIVE"])
library.make_runners.restype = c_void_p


class _Runners:
    def __init__(self, case: Case) -> None:
        names = (case.op.split()[0].encode(), case.dtype.encode())
        self.address = c_void_p(library.make_runners(*names, *map(c_int64, case.shape)))
        weakref.finalize(self, library.free_runners, self.address)


class _Runner:
    def __init__(self, runners: _Runners, index: int, repeats: int) -> None:
        self.runners, self.index, self.repeats = runners, index, repeats

    def __call__(self) -> list[None]:
        library.repeat_runner(self.runners.address, self.index, self.repeats)
        return []


def runners(case: Case) -> Runners:
    if case.op.startswith(("Cast", "TransData")) or case.op.endswith("fp8"):
        return {}
    made = _Runners(case)
    return {
        f"limit {index}" if index > 0 else "C++": _Runner(made, index, repeats_of(case))
        for index in range(library.count_runners(made.address))
    }
