"""Telling the user what `patch` did, and what came of it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from normfuse.torch._summary import summary


@dataclass
class CallCounts:
    """A patched module's calls so far. Those inside compiled code are not counted."""

    fused: int = 0
    fell_back: Counter[str] = field(default_factory=Counter)
    """Those that ran the original, by the reason."""

    def __str__(self) -> str:
        others = (f", {count} fell back as {reason}" for reason, count in self.fell_back.items())
        return f"{self.fused} fused{''.join(others)}"


@dataclass(frozen=True)
class PatchReport:
    """What `patch` did, by the modules' names. Printed, it is a summary."""

    swapped: dict[str, str] = field(default_factory=dict)
    """What each norm now computes with."""
    left: dict[str, str] = field(default_factory=dict)
    """Why each that looks like a norm was not patched."""

    # These are no fields, so that `asdict`, `astuple` and `==` see only the two above.

    @property
    def rewritten(self) -> dict[str, str]:
        """The rotations and gated activations that each now runs by a kernel."""
        return self._part("_rewritten")

    @property
    def passed_over(self) -> dict[str, str]:
        """Why what looks like a rotation or a gated activation in each was not taken."""
        return self._part("_passed_over")

    @property
    def calls(self) -> dict[str, CallCounts]:
        """For each of `swapped` and `rewritten`. They go on counting as the model runs."""
        return self._part("_calls")

    def _part(self, name: str) -> dict[str, Any]:
        part: dict[str, Any] = vars(self).setdefault(name, {})
        return part

    def __str__(self) -> str:
        called = {name: str(c) for name, c in self.calls.items() if c.fused or c.fell_back}
        others = {"rewritten": self.rewritten, "passed over": self.passed_over, "called": called}
        return summary(
            swapped=self.swapped.items(),
            left=self.left.items(),
            **{title: entries.items() for title, entries in others.items() if entries},
        )


def name_dtypes(pairs: Iterable[tuple[Any, ...]], second: str) -> str:
    """Each pair has the dtypes of x, and of what `second` names."""
    names = (f"{x}" if other in (x, None) else f"{x} with {other} {second}" for x, other in pairs)
    return ", ".join(names).replace("torch.", "")
