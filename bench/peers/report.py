"""Tables and a chart of a race. As a program, it makes them again from a results.json."""

import json
import statistics
import sys
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

from cases import QUANTISING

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
    **dict.fromkeys((*QUANTISING, "AddRmsNormQuant to fp8"), (1, 2)),
}
# The share of the limit, in cache and beyond it. It is the aim where the limit is below those.
SHARES = {"LayerNorm on qkv": (0.4, 0.85), "RmsNormGrad": (0, 0.8), "LayerNormGrad": (0, 0.8)}
_SHARES_OF_RMS = (0.6, 0.9)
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


def _aims(result: Result) -> tuple[float, float]:
    return (1, 1) if result["dtype"] == "float32" else AIMS.get(result["op"], (1, 1))


def _meets_aim(result: Result, call: str) -> bool:
    aim, limit = _aims(result)[0], _limit(result)
    if _speedup(result, call) >= aim or aim == 1 or not limit or _speedup(result, limit) >= aim:
        return _speedup(result, call) >= aim
    share = SHARES.get(result["op"], _SHARES_OF_RMS)[result["is_beyond_cache"]]
    return _speedup(result, call) >= max(share * _speedup(result, limit), 1)


def _figure(speedup: float, is_met: bool = True) -> str:
    text = (
        f"{speedup:.0f}" if speedup >= 10 else f"{speedup:.2f}" if speedup < 1 else f"{speedup:.1f}"
    )
    return text if is_met else f"**{text}**"


def _cell(result: Result) -> str:
    ours = [_figure(_speedup(result, call), _meets_aim(result, call)) for call in _calls(result)]
    text = f"{' / '.join(ours)} {_INITIALS[_best_peer(result)]}"
    limit = _limit(result)
    return f"{text} ({_figure(_speedup(result, limit))})" if limit else text


def _mean_cell(results: list[Result]) -> str:
    first = results[0]
    means = [statistics.geometric_mean(_speedup(r, c) for r in results) for c in _calls(first)]
    text = " / ".join(_figure(mean, mean >= _aims(first)[1]) for mean in means)
    limits = [_speedup(result, limit) for result in results if (limit := _limit(result))]
    return f"{text} ({_figure(statistics.geometric_mean(limits))})" if limits else text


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
    return (
        f"### {one_pass['threads']} thread(s), {one_pass['allocator']} allocator\n\n"
        f"Spread: ±{statistics.median(spreads):.0%} in the median, at most ±{spreads[-1]:.0%}.\n\n"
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
        figsize=(11, 5),
        layout="constrained",
    )
    for panel, one_pass in zip(panels[0], passes, strict=True):
        cases = one_pass["cases"]
        rows = [titles.index(title(result)) for result in cases]
        for index, (label, shift) in enumerate(
            (*zip(OURS, (-0.25, 0), strict=True), ("limit", 0.25))
        ):
            dots = [
                (_speedup(result, name), row + shift)
                for result, row in zip(cases, rows, strict=True)
                if (name := (*_calls(result), None)[index] if label in OURS else _limit(result))
            ]
            panel.plot(*zip(*dots, strict=True), "o", ms=4, alpha=0.6, label=label)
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
    versions = ", ".join(
        f"{name} {version}" for name, version in passes[0]["versions"].items() if version
    )
    (folder / "peers.md").write_text("\n".join([versions + "\n", *map(_section, passes)]))
    _draw(passes, folder / "peers.svg")
    print(f"The tables are in {folder / 'peers.md'}, and the chart beside them.")


if __name__ == "__main__":
    results = Path(sys.argv[1])
    write(json.loads(results.read_text()), results.parent)
