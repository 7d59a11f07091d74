"""Tables and a chart of a race. As a program, it makes them again from a results.json."""

import json
import statistics
import sys
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

OURS = ("out=", "allocating")
Result = dict[str, Any]
# How many times as fast as the best peer, in the geometric mean. On each shape the aim is 1.
AIMS = {
    "AddRmsNormCast": 2.5,
    "Grad": 2.5,
    "Norm": 2,
    "Quant": 2,
    "Rope": 1.5,
    "Gated": 1.5,
    "": 1.1,
}
_INITIALS = {
    "PyTorch eager": "e",
    "PyTorch built-in": "b",
    "torch.compile": "c",
    "ONNX Runtime": "o",
    "oneDNN": "d",
}
_PREFACE = """# Against other libraries

`bench/peers/run` writes this page. [Performance](performance.md) has the method and a summary.

A cell is how many times as fast as the fastest peer normfuse is, with `out=` / allocating, and that
peer: PyTorch **e**ager, its **b**uilt-in operator, `torch.`**c**`ompile`, **O**NNX Runtime, or
one**D**NN. In brackets is the share of the limit that a planned call from C++ reaches. Bold is a
loss, or a mean that is below the project's aim before it is rounded. The float32 norms have one
figure, from C++. With the "keeping" allocator, glibc keeps its pages.
"""


def spread(seconds: list[float]) -> float:
    """Half the distance between the quartiles, as a share of the median."""
    if len(seconds) < 2:
        return 0
    lower, median, upper = statistics.quantiles(seconds, method="inclusive")
    return (upper - lower) / 2 / median


def peers_among(names: Iterable[str]) -> list[str]:
    return [name for name in names if name in _INITIALS]


def limits_among(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.startswith("limit")]


def _time(result: Result, name: str) -> float:
    return float(statistics.median(result["seconds"][name]))


def _best_peer(result: Result) -> str:
    return min(peers_among(result["seconds"]), key=lambda name: _time(result, name))


def _limit(result: Result) -> str | None:
    return min(limits_among(result["seconds"]), key=lambda name: _time(result, name), default=None)


def _speedup(result: Result, name: str) -> float:
    return _time(result, _best_peer(result)) / _time(result, name)


def _is_float32_norm(result: Result) -> bool:
    return bool(result["dtype"] == "float32" and "Norm" in result["op"])


def _calls(result: Result) -> tuple[str, ...]:
    return ("C++",) if _is_float32_norm(result) else OURS


def _aim(result: Result) -> float:
    if _is_float32_norm(result) or (result["op"], result["dtype"]) == ("RmsNorm", "bfloat16"):
        return 1.5
    return next(aim for part, aim in AIMS.items() if part in result["op"])


def _figure(speedup: float, is_met: bool = True) -> str:
    text = (
        f"{speedup:.0f}" if speedup >= 10 else f"{speedup:.2f}" if speedup < 1 else f"{speedup:.1f}"
    )
    return text if is_met else f"**{text}**"


def _cell(result: Result) -> str:
    ours = [_figure(_speedup(result, call), _speedup(result, call) >= 1) for call in _calls(result)]
    text = f"{' / '.join(ours)} {_INITIALS[_best_peer(result)]}"
    limit = _limit(result)
    return f"{text} ({_time(result, limit) / _time(result, 'C++'):.0%})" if limit else text


def _mean_cell(results: list[Result]) -> str:
    first = results[0]
    means = [statistics.geometric_mean(_speedup(r, c) for r in results) for c in _calls(first)]
    return (
        " / ".join(_figure(mean, mean >= _aim(first)) for mean in means) + f" (aim {_aim(first)})"
    )


def _shape(result: Result) -> str:
    return "x".join(map(str, result["shape"]))


def _table(results: list[Result]) -> str:
    shapes = list(dict.fromkeys(map(_shape, results)))
    lines = [
        ["Operator", "dtype", *shapes, "Geometric mean"],
        ["---", "---", *["--:"] * (len(shapes) + 1)],
    ]
    for (op, dtype), group in groupby(results, lambda result: (result["op"], result["dtype"])):
        row = {_shape(result): result for result in group}
        cells = [_cell(row[shape]) if shape in row else "" for shape in shapes]
        lines.append([op, dtype, *cells, _mean_cell(list(row.values()))])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _section(one_pass: Result) -> str:
    cases = one_pass["cases"]
    spreads = sorted(spread(r["seconds"][name]) for r in cases for name in ("out=", _best_peer(r)))
    tables = [
        _table(list(group)) for _, group in groupby(cases, lambda result: len(result["shape"]))
    ]
    left_out = [
        f"{name} on {r['op']}, {r['dtype']}, {_shape(r)}" for r in cases for name in r["wrong"]
    ]
    return (
        f"## {one_pass['threads']} thread(s), {one_pass['allocator']} allocator\n\n"
        f"Spread: ±{statistics.median(spreads):.0%} in the median, at most ±{spreads[-1]:.0%}.\n"
        f"Left out for disagreeing: {'; '.join(left_out) or 'none'}.\n\n"
    ) + "\n".join(tables)


def _draw(passes: list[Result], path: Path) -> None:
    import matplotlib

    matplotlib.use("svg")
    from matplotlib import pyplot

    def title(result: Result) -> str:
        return str(result["op"] + (", float32 from C++" if _is_float32_norm(result) else ""))

    titles = list(dict.fromkeys(title(result) for result in passes[0]["cases"]))
    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "normfuse"}
    figure, panels = pyplot.subplots(
        1,
        len(passes),
        sharex=True,
        sharey=True,
        squeeze=False,
        figsize=(11, 6),
        layout="constrained",
    )
    for panel, one_pass in zip(panels[0], passes, strict=True):
        cases = one_pass["cases"]
        rows = [titles.index(title(result)) for result in cases]
        for index, (label, shift) in enumerate(zip(OURS, (-0.15, 0.15), strict=True)):
            dots = [
                (_speedup(result, name), row + shift)
                for result, row in zip(cases, rows, strict=True)
                for name in _calls(result)[index : index + 1]
            ]
            panel.plot(*zip(*dots, strict=True), "o", ms=4, alpha=0.6, label=label)
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.axvline(1, color="gray", lw=0.8)
        panel.set_title(f"{one_pass['threads']} thread(s), {one_pass['allocator']} allocator")
        panel.set_yticks(range(len(titles)), titles)
    panels[0][0].invert_yaxis()
    panels[0][0].legend(loc="lower right")
    figure.supxlabel(
        "Times as fast as the fastest peer. A dot for each dtype and shape; left of 1 is a loss."
    )
    figure.savefig(path, metadata={"Date": None})


def write(passes: list[Result], folder: Path) -> None:
    versions = ", ".join(
        f"{name} {version}" for name, version in passes[0]["versions"].items() if version
    )
    (folder / "peers.md").write_text(
        "\n".join([_PREFACE, versions + ".\n", *map(_section, passes)])
    )
    _draw([each for each in passes if each["allocator"] == "keeping"], folder / "peers.svg")
    print(f"The tables are in {folder / 'peers.md'}, and the chart beside them.")


if __name__ == "__main__":
    results = Path(sys.argv[1])
    write(json.loads(results.read_text()), results.parent)
