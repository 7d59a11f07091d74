"""Norm kernels as others write them, honest and faulty, in NumPy.

As a program, it prints how `normfuse check` does on all of them. Set NORMFUSE_COMMAND to the built
program, which starts much faster than the package's.
"""

import itertools
import json
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np

F32 = np.float32
DTYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16, "float32": F32}
OPS = ("RmsNorm", "AddRmsNormCast", "LayerNorm")
SHAPES = ((1, 24), (1, 3000), (8, 100), (64, 520), (48, 3000))
DATA = ("normal", "outliers", "small", "shifted", "constant")
EPSILON = F32(1e-5)


def in_order(terms, dtype=F32):
    total = np.zeros(len(terms), dtype)
    if dtype is F32:
        return np.cumsum(terms, -1, dtype=F32)[:, -1:]
    for column in terms.T:
        total = (total.astype(F32) + column).astype(dtype)
    return total.astype(F32)[:, None]


def in_lanes(terms, dtype=F32):
    padded = np.pad(terms, ((0, 0), (0, -terms.shape[1] % 16))).reshape(len(terms), -1, 16)
    lanes = np.hstack([in_order(padded[..., lane], dtype) for lane in range(16)])
    return in_order(lanes, dtype)


SUMS = {
    "pairwise": lambda terms: terms.sum(-1, keepdims=True, dtype=F32),
    "in order": in_order,
    "backwards": lambda terms: in_order(terms[:, ::-1]),
    "largest first": lambda terms: in_order(-np.sort(-terms, -1)),
    "in lanes": in_lanes,
    "in float64": lambda terms: terms.sum(-1, keepdims=True, dtype=float).astype(F32),
}


def toward_zero(values, dtype):
    nearest = values.astype(dtype)
    is_outer = np.abs(nearest.astype(F32)) > np.abs(values)
    return (nearest.view(np.uint16) - is_outer).astype(np.uint16).view(dtype)


@dataclass(frozen=True)
class Case:
    op: str
    dtype: str
    shape: tuple
    data: str = "normal"
    seed: int = 0

    def inputs(self):
        rng = np.random.default_rng([self.seed, *self.shape])
        x = rng.normal(size=(2, *self.shape))
        if self.data == "outliers":
            x[..., 3::211] *= 700
        x = {"small": x * 2e-3, "shifted": x + 30, "constant": x[..., :1] + 0 * x}.get(self.data, x)
        weights = rng.normal(size=(2, self.shape[1])) / 4
        all_inputs = {
            "RmsNorm": {"x": x[0], "gamma": 1 + weights[0]},
            "AddRmsNormCast": {"x1": x[0], "x2": x[1], "gamma": 1 + weights[0]},
            "LayerNorm": {"x": x[0], "gamma": 1 + weights[0], "beta": weights[1]},
        }
        return {name: each.astype(DTYPES[self.dtype]) for name, each in all_inputs[self.op].items()}


def kernel(
    case,
    *,
    total=in_lanes,
    divisor=None,
    root=None,
    narrow=None,
    weigh=None,
    read=None,
    after=None,
    divides=False,
):
    """Each keyword replaces one step. Returns the outputs by name, the main one first."""
    dtype = DTYPES[case.dtype]
    narrow = narrow or (lambda values, dtype: values.astype(dtype))
    t = {name: (read(each) if read else each).astype(F32) for name, each in case.inputs().items()}
    x = narrow(t["x1"] + t["x2"], dtype) if "x1" in t else t["x"]
    v, cols = x.astype(F32), case.shape[1]
    count = F32(divisor(cols) if divisor else cols)
    if "beta" in t:
        v = v - total(v) / count
    variance = total(v * v) / count
    deviation = root(variance) if root else np.sqrt(variance + EPSILON)
    h = v / deviation if divides else v * (1 / deviation)
    y = narrow(
        (weigh(h, t["gamma"], dtype) if weigh else h * t["gamma"]) + t.get("beta", F32(0)), dtype
    )
    outputs = {"y": y, "rstd": 1 / deviation}
    if "x1" in t:
        outputs = {"y2": y, "y1": y.astype(F32), "rstd": 1 / deviation, "x": x}
    if after:
        after(outputs, y)
    return outputs


def spoil(place, value=None):
    def after(_, y):
        y[place] = np.roll(y[place], 3, -1) * 1.5 if value is None else value

    return {"after": after}


def rewrite(change):
    def after(_, y):
        y[...] = change(y.copy()).reshape(y.shape)

    return {"after": after}


def swap(outputs, _):
    outputs["y2"], outputs["x"] = outputs["x"], outputs["y2"]


def other_half(array):
    return np.float16 if array.dtype == ml_dtypes.bfloat16 else ml_dtypes.bfloat16


def padded(y):
    return np.pad(y, ((0, 0), (0, -y.shape[1] % 32 or 32))).reshape(-1)[: y.size]


def is_half(case):
    return case.dtype != "float32"


def has_rows(case):
    return case.shape[0] >= 8


def is_small(case):
    return case.data == "small"


# The kind that must be named first, the kernel's keywords, and the cases that can show the fault.
FAULTS = {
    "truncates": ("rounding_bias", {"narrow": toward_zero}, is_half),
    "epsilon 1e-6": ("epsilon", {"root": lambda v: np.sqrt(v + F32(1e-6))}, is_small),
    "epsilon 3e-4": (
        "epsilon",
        {"root": lambda v: np.sqrt(v + F32(3e-4))},
        lambda c: is_small(c) and has_rows(c),
    ),
    "epsilon outside": ("epsilon", {"root": lambda v: np.sqrt(v) + EPSILON}, is_small),
    "epsilon and truncation": (
        "epsilon",
        {"root": lambda v: np.sqrt(v + F32(1e-6)), "narrow": toward_zero},
        lambda c: is_small(c) and is_half(c) and has_rows(c),
    ),
    "padded divisor": ("divisor", {"divisor": lambda n: n + -n % 128}, None),
    "n-1": ("divisor", {"divisor": lambda n: n - 1}, None),
    "16-bit sum": ("row_statistic", {"total": lambda t: in_lanes(t, ml_dtypes.bfloat16)}, None),
    "16-bit root": (
        "row_statistic",
        {"root": lambda v: np.sqrt(v + EPSILON).astype(ml_dtypes.bfloat16).astype(F32)},
        has_rows,
    ),
    "sum misses the tail": (
        "row_statistic",
        {"total": lambda t: in_order(t[:, : t.shape[1] // 16 * 16])},
        None,
    ),
    "wrong tail": ("columns", spoil(np.s_[:, -8:]), None),
    "unwritten tail": ("columns", spoil(np.s_[:, -8:], 0), None),
    "every 16th column": ("columns", spoil(np.s_[:, 15::16]), lambda c: c.shape[1] > 24),
    "unwritten last rows": ("rows", spoil(np.s_[-3:], 0), has_rows),
    "one core's rows": ("rows", spoil(np.s_[2:6]), has_rows),
    "unwritten": ("unwritten", spoil(np.s_[:], np.nan), None),
    "no gamma": ("missing_input", {"weigh": lambda h, g, _: h}, None),
    "1 + gamma": ("gamma_offset", {"weigh": lambda h, g, _: h * (1 + g)}, None),
    "llama's rounding": (
        "rounding",
        {"weigh": lambda h, g, dtype: h.astype(dtype).astype(F32) * g},
        lambda c: is_half(c) and c.op != "LayerNorm",
    ),
    "swapped outputs": ("swapped_outputs", {"after": swap}, lambda c: c.op == "AddRmsNormCast"),
    "reads the other dtype": (
        "dtype",
        {"read": lambda a: a.view(other_half(a))},
        lambda c: is_half(c) and c.op != "AddRmsNormCast",
    ),
    "writes the other dtype": (
        "dtype",
        rewrite(lambda y: y.astype(F32).astype(other_half(y)).view(y.dtype)),
        is_half,
    ),
    "transposed": ("transposed", rewrite(lambda y: y.T), has_rows),
    "padded": ("padded", rewrite(padded), has_rows),
    "noise": (
        "unknown",
        rewrite(lambda y: y * np.random.default_rng(0).normal(1, 0.2, y.shape)),
        None,
    ),
}
HONEST = {
    **{name: {"total": total} for name, total in SUMS.items()},
    "divides": {"total": in_order, "divides": True},
    "gamma first": {"weigh": lambda h, g, _: (h.astype(float) * g).astype(F32)},
}


def cases(data, seeds):
    for op, dtype, shape, kind, seed in itertools.product(OPS, DTYPES, SHAPES, data, seeds):
        if (op, dtype) != ("AddRmsNormCast", "float32"):
            yield Case(op, dtype, shape, kind, seed)


def faulty_cases(name, seeds=(0,)):
    applies = FAULTS[name][2] or (lambda _: True)
    data = ["small"] if name.startswith("epsilon") else ["normal"]
    return [case for case in cases(data, seeds) if applies(case)]


def check(program, case, keywords, is_whole):
    """The report, on all outputs or on the main one alone."""
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        for name, array in case.inputs().items():
            np.save(Path(folder, name), array)
        outputs = list(kernel(case, **keywords).items())
        for name, array in outputs if is_whole else outputs[:1]:
            array.tofile(Path(folder, f"{name}.bin"))
        words = [
            "check",
            case.op,
            "epsilon=1e-5",
            "--inputs",
            folder,
            "--outputs",
            folder,
            "--json",
        ]
        done = subprocess.run([*program, *words], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    report = json.loads(done.stdout)
    assert report["passed"] == (done.returncode == 0)
    return report


def main():
    program = [os.environ.get("NORMFUSE_COMMAND", "normfuse")]

    def reports(chosen, keywords):
        runs = list(itertools.product(chosen, (False, True)))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(
                zip(
                    runs,
                    pool.map(lambda run: check(program, run[0], keywords, run[1]), runs),
                    strict=True,
                )
            )

    totals = np.zeros(3, int)
    for name, (kind, keywords, _) in FAULTS.items():
        found = reports(faulty_cases(name, seeds=(1,)), keywords)
        firsts = [
            report["findings"][0]["kind"] if report["findings"] else None for _, report in found
        ]
        counts = [len(found), sum(not report["passed"] for _, report in found), firsts.count(kind)]
        totals += counts
        print(f"{name}: {counts[1]} of {counts[0]} caught, {counts[2]} named first")
        for (run, _), first in zip(found, firsts, strict=True):
            if first != kind:
                print(f"  {run}: {first or 'passed'}")
    caught, named = totals[1:] / totals[0]
    print(f"Of {totals[0]} faulty dumps, {caught:.1%} are caught and {named:.1%} named first")
    honest = [
        (name, *each)
        for name, keywords in HONEST.items()
        for each in reports(cases(DATA, (1,)), keywords)
    ]
    alarms = [
        (name, run) for name, run, report in honest if report["findings"] or not report["passed"]
    ]
    print(f"Of {len(honest)} honest dumps, {len(alarms)} raised an alarm", *alarms, sep="\n  ")


if __name__ == "__main__":
    main()
