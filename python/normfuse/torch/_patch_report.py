"""Telling the user what `patch` did, and what came of it."""

from collections import Counter
from dataclasses import dataclass, field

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
    """What each now computes with."""
    left: dict[str, str] = field(default_factory=dict)
    """Why each that looks like a norm was not patched."""

    @property
    def calls(self) -> dict[str, CallCounts]:
        """For each of `swapped`. They go on counting as the model runs."""
        # Not a field, so that `asdict` and `==` see only what `patch` did.
        counts: dict[str, CallCounts] = vars(self).setdefault("_calls", {})
        return counts

    def __str__(self) -> str:
        sections = {"swapped": list(self.swapped.items()), "left": list(self.left.items())}
        called = [(name, str(c)) for name, c in self.calls.items() if c.fused or c.fell_back]
        return summary(**sections, **({"called": called} if called else {}))
