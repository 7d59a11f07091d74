"""Races normfuse against PyTorch, ONNX Runtime, oneDNN and the limit.

It prints each case as it ends, and writes results.json, and from that tables and a chart.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import report
from cases import NORMS, Array, Case, all_cases
from worker import Worker

LIBRARIES = ("normfuse", "native", "torch", "onnxruntime", "onednn")
KEEP_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}
HEATS = 2
# A peer so far behind the fastest after the heats cannot win, and would take most of the time.
HOPELESS = 2


def agree(case: Case, ours: list[Array], theirs: list[Array]) -> bool:
    """To a few steps of bfloat16 at each result's scale, since the libraries round differently."""
    errors = [np.abs(a - b).max() / np.abs(a).max() for a, b in zip(ours, theirs, strict=True)]
    # PyTorch sums weight gradients in 16 bits. Leaving it out for that would flatter us.
    bound_of_rest = 0.5 if case.op == "LayerNormGrad" else 2**-5
    # One step of e4m3fn is a fourteenth of its largest value.
    bound = 1 / 13 if case.op.endswith("fp8") else 2**-5
    return bool(errors[0] <= bound and all(error <= bound_of_rest for error in errors[1:]))


def race(case: Case, workers: list[Worker], rounds: int) -> dict[str, Any]:
    samples = {
        name: (worker, sample)
        for worker in workers
        for name, sample in worker.ask("prepare", case).items()
    }
    wrong = [
        name
        for name, (_, sample) in samples.items()
        if sample and not agree(case, samples["out="][1], sample)
    ]
    if set(wrong) & set(report.OURS) or set(report.peers_among(samples)) <= set(wrong):
        sys.exit(f"{case}: normfuse disagrees with {', '.join(wrong)}")

    def take_turns(names: list[str], count: int) -> dict[str, list[float]]:
        times: dict[str, list[float]] = {name: [] for name in names}
        for name in names * count:
            times[name].append(samples[name][0].ask("turn", name))
        return times

    racing = [name for name in samples if name not in wrong]
    seconds = take_turns(racing, HEATS if rounds else 0)
    if rounds:
        for rivals in (report.peers_among(racing), report.limits_among(racing)):
            best = min((min(seconds[name]) for name in rivals), default=0)
            racing = [n for n in racing if n not in rivals or min(seconds[n]) < HOPELESS * best]
        # Whoever follows a very slow peer needs more than a turn to win back the shared cache, so
        # neither the heats nor the next round count.
        take_turns(racing, 1)
        seconds |= take_turns(racing, rounds)
    return {
        "op": case.op,
        "dtype": case.dtype,
        "shape": case.shape,
        "is_beyond_cache": case.shape[0] >= 8192 and case.shape[1] == 4096,
        "seconds": seconds,
        "wrong": wrong,
    }


def show(case: Case, result: dict[str, Any]) -> None:
    times = [
        f"{name} {statistics.median(seconds) * 1e6:.4g} ±{report.spread(seconds):.0%}"
        for name, seconds in result["seconds"].items()
        if seconds
    ]
    left_out = [f"{name} DISAGREES" for name in result["wrong"]]
    print(f"{case}, µs: {', '.join(times + left_out)}", flush=True)


def run_pass(cases: list[Case], threads: int, allocator: str, rounds: int) -> dict[str, Any]:
    print(f"== {threads} thread(s), {allocator} allocator")
    for name in KEEP_PAGES:
        os.environ.pop(name, None)
    os.environ |= KEEP_PAGES if allocator == "keeping" else {}
    counts = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "NORMFUSE_NUM_THREADS")
    os.environ |= dict.fromkeys(counts, str(threads))
    with ExitStack() as stack:
        workers = {}
        for library in LIBRARIES:
            # Or threads that wake together may share a core, and spin against each other. ONNX
            # Runtime's are not OpenMP's, and would all inherit the first one's core.
            binds = threads > 1 and library != "onnxruntime"
            os.environ["OMP_PROC_BIND"] = str(binds).lower()
            try:
                workers[library] = Worker(library)
                stack.callback(workers[library].close)
            except ImportError as error:
                if library in LIBRARIES[:3]:
                    raise
                print(f"Without {library}: {error}")
        versions = {library: worker.ask("version") for library, worker in workers.items()}
        results = []
        for case in cases:
            results.append(race(case, list(workers.values()), rounds))
            show(case, results[-1])
    return {"threads": threads, "allocator": allocator, "versions": versions, "cases": results}


def main() -> None:
    machine = json.loads(
        subprocess.check_output([sys.executable, "-m", "normfuse", "info", "--json"])
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="as in RmsNorm/float16/32x4096")
    parser.add_argument("--threads", type=int, action="append", help="by default 1 and all")
    parser.add_argument("--rounds", type=int, default=9, help="0 only compiles and compares")
    parser.add_argument("--out", type=Path, default=Path("build-peers"), metavar="FOLDER")
    options = parser.parse_args()
    cases = [
        c for c in all_cases(machine["last_level_cache_bytes"]) if re.search(options.only, str(c))
    ]
    if not cases:
        parser.error("--only matches no case")
    thread_counts = options.threads or sorted({1, machine["threads"]})
    passes = [run_pass(cases, threads, "keeping", options.rounds) for threads in thread_counts]
    if options.rounds == 0:
        return
    # The allocator matters only where it would give pages back.
    if large := [
        case
        for case in cases
        if case.shape[0] >= 8192 and case.shape[1] == 4096 and case.op in NORMS
    ]:
        passes.append(run_pass(large, thread_counts[-1], "default", options.rounds))
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "results.json").write_text(json.dumps(passes))
    report.write(passes, options.out)


if __name__ == "__main__":
    main()
