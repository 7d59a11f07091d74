"""Telling the user what the compiler backend fused."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from normfuse.torch._summary import summary


@dataclass(frozen=True)
class FusionReport:
    """What `backend="normfuse"` did with each call of a norm. Printed, it is a summary.

    Entries are pairs, in the order of compilation, and begin with a name: the module's, which
    recurs if it is called or compiled again, or else the graph node's.
    """

    fused: list[tuple[str, str]] = field(default_factory=list)
    """With the operator that each has become, such as "add_rms_norm". One that has only taken a
    cast keeps its own.
    """
    left: list[tuple[str, str]] = field(default_factory=list)
    """With the reason why each was not fused."""

    def __str__(self) -> str:
        return summary(fused=self.fused, left=self.left)


_open_reports: ContextVar[tuple[FusionReport, ...]] = ContextVar("open_reports", default=())


@contextmanager
def record_fusions() -> Iterator[FusionReport]:
    """Give a report of what this thread compiles with `backend="normfuse"` inside the block.

    It is the first call of a model that compiles it, not `torch.compile`.
    """
    report = FusionReport()
    token = _open_reports.set((*_open_reports.get(), report))
    try:
        yield report
    finally:
        _open_reports.reset(token)


def publish(news: FusionReport) -> None:
    for report in _open_reports.get():
        report.fused.extend(news.fused)
        report.left.extend(news.left)
