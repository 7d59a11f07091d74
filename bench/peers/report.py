"""Tables and a chart of a race. As a program, it makes them again from a results.json."""

import json
import statistics
import sys
from itertools import groupby
from pathlib import Path
from typing import Any

OURS = ("out=", "allocating")
Result = dict[str, Any]
# How many times as fast as the best peer: on every shape, and in the geometric mean.
AIMS = {
    "AddRmsNormCast": (4, 5),
    "AddRmsNorm": (4, 5),
    "RmsNorm": (4, 5),
    "LayerNorm on qkv": (1, 2.5),
    "RmsNormGrad": (5, 5),
    "LayerNormGrad": (2, 2),
}
_INITIALS = {
    "PyTorch eager": "e",
    "PyTorch built-in": "b",
    "torch.compile": "c",
    "ONNX Runtime": "o",
    "oneDNN": "d",
}


def spread(seconds: list[float]) -> float:
    """Half the distance between the quartiles, as a share of the median."""
    if len(seconds) < 2:
        return 0
    lower, median, upper = statistics.quantiles(seconds, method="inclusive")
    return (upper - lower) / 2 / median


def _best_peer(result: Result) -> str:
    peers = [name for name in result["seconds"] if name not in OURS]
    return str(min(peers, key=lambda name: statistics.median(result["seconds"][name])))


def _speedup(result: Result, call: str) -> float:
    seconds = result["seconds"]
    return float(statistics.median(seconds[_best_peer(result)]) / statistics.median(seconds[call]))


def _aims(result: Result) -> tuple[float, float]:
    return (1, 1) if result["dtype"] == "float32" else AIMS.get(result["op"], (1, 1))


def _figure(speedup: float, aim: float) -> str:
    text = (
        f"{speedup:.0f}" if speedup >= 10 else f"{speedup:.2f}" if speedup < 1 else f"{speedup:.1f}"
    )
    return text if speedup >= aim else f"**{text}**"


def _cell(result: Result) -> str:
    aim = _aims(result)[0]
    out, allocating = (_figure(_speedup(result, call), aim) for call in OURS)
    return f"{out} / {allocating} {_INITIALS[_best_peer(result)]}"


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
        aim = _aims(next(iter(row.values())))[1]
        means = [
            statistics.geometric_mean(_speedup(r, call) for r in row.values()) for call in OURS
        ]
        cells = [_cell(row[shape]) if shape in row else "" for shape in shapes]
        lines.append([op, dtype, *cells, " / ".join(_figure(mean, aim) for mean in means)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _section(one_pass: Result) -> str:
    cases = one_pass["cases"]
    spreads = sorted(spread(r["seconds"][name]) for r in cases for name in ("out=", _best_peer(r)))
    tables = [
        _table(list(group)) for _, group in groupby(cases, lambda result: len(result["shape"]))
    ]
    return (
        f"### {one_pass['threads']} thread(s), {one_pass['allocator']} allocator\n\n"
        f"Spread: ±{statistics.median(spreads):.0%} in the median, at most ±{spreads[-1]:.0%}.\n\n"
    ) + "\n".join(tables)


def _draw(passes: list[Result], path: Path) -> None:
    import matplotlib

    matplotlib.use("svg")
    from matplotlib import pyplot

    def title(result: Result) -> str:
        return str(
            result["op"]
            + (", float32" if result["dtype"] == "float32" and "Norm" in result["op"] else "")
        )

    titles = list(dict.fromkeys(title(result) for result in passes[0]["cases"]))
    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "normfuse"}
    figure, panels = pyplot.subplots(
        1,
        len(passes),
        sharex=True,
        sharey=True,
        squeeze=False,
        figsize=(11, 5),
        layout="constrained",
    )
    for panel, one_pass in zip(panels[0], passes, strict=True):
        cases = one_pass["cases"]
        rows = [titles.index(title(result)) for result in cases]
        for call, shift in zip(OURS, (-0.15, 0.15), strict=True):
            speedups = [_speedup(result, call) for result in cases]
            panel.plot(speedups, [row + shift for row in rows], "o", ms=4, alpha=0.6, label=call)
        aims = dict(zip(rows, (_aims(result)[0] for result in cases), strict=True))
        panel.plot(list(aims.values()), list(aims), "k|", ms=20, label="aim")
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
    versions = ", ".join(f"{name} {version}" for name, version in passes[0]["versions"].items())
    (folder / "peers.md").write_text("\n".join([versions + "\n", *map(_section, passes)]))
    _draw(passes, folder / "peers.svg")
    print(f"The tables are in {folder / 'peers.md'}, and the chart beside them.")


if __name__ == "__main__":
    results = Path(sys.argv[1])
    write(json.loads(results.read_text()), results.parent)
