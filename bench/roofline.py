"""Holds each kernel, within the caches, against the cycles that its vector operations need.

Valgrind counts how often a call executes each instruction, and llvm-mca says which of this core's
ports can take it. The roofline is the time of the busiest set of ports, if nothing else ever
waited. Valgrind has no AVX-512, so this is for the `avx2` target.
"""

import argparse
import ctypes
import json
import os
import re
import subprocess
import tempfile
import timeit
from collections import Counter
from functools import cache
from pathlib import Path

OPERATORS = ("AddRmsNormCast", "RmsNorm", "LayerNorm", "RmsNormQuant", "Rope", "GatedActivation")
GRADIENTS = ("RmsNormGrad", "LayerNormGrad")
ROWS, COLS = 8, 4096


def output_of(*command: str | Path, given: str | None = None) -> str:
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


def cycles_per_second(folder: Path) -> float:
    """A virtual machine has no counters, so this times multiplications that wait for each other."""
    source = """void chain(long n) {
        for (long x = 1; n > 0; --n) __asm__ volatile("imul %0, %0" : "+r"(x));
    }"""
    output_of("cc", "-O2", "-shared", "-x", "c", "-", "-o", folder / "chain.so", given=source)
    chain, count, latency = ctypes.CDLL(str(folder / "chain.so")).chain, 10**7, 3
    return count * latency / min(timeit.repeat(lambda: chain(count), number=1, repeat=20))


@cache
def vector_instructions(program: Path) -> dict[int, str]:
    listing = output_of("objdump", "-d", "--no-show-raw-insn", program)
    found = re.findall(r"^ *([0-9a-f]+):\t(v[^#\n]*%[xy]mm[^#\n]*)", listing, re.MULTILINE)
    is_free = re.compile(r"vmov\w+ +%\w+,%\w+ *").fullmatch
    return {int(address, 16): text for address, text in found if not is_free(text)}


def executed(program: Path, call: list[str], folder: Path) -> Counter[str]:
    counts = folder / "counts"
    options = ["--dump-instr=yes", "--dump-line=no", "--compress-pos=no", "--compress-strings=no"]
    options += ["--toggle-collect=normfuse::Plan::run(*", f"--callgrind-out-file={counts}"]
    output_of("valgrind", "--tool=callgrind", *options, program, "run", *call, "-o", folder)
    instructions, found, owner = vector_instructions(program), Counter[str](), {}
    for line in counts.read_text().splitlines():
        if line.startswith(("ob=", "fn=")):
            owner[line[:2]] = line[3:]
        # The spans are casts, which make the inputs.
        elif line.startswith("0x") and owner["ob"] == str(program) and "_span" not in owner["fn"]:
            address, count = line.split()
            if text := instructions.get(int(address, 16)):
                found[text] += int(count)
    return found


def least_cycles(counts: Counter[str], mca: str) -> float:
    table = output_of(mca, "-mcpu=native", "-instruction-tables", given="\n".join(counts))
    # A port's name without its number says what kind it is.
    kinds = re.findall(r"^\[[\d.]+\] +- (\w+?)\d?$", table, re.MULTILINE)
    rows = table.split("Resource pressure by instruction:\n")[1].splitlines()[1:]
    demand = Counter[frozenset[int]]()
    for count, row in zip(counts.values(), rows, strict=True):
        shares = {i: float(cell) for i, cell in enumerate(row.split()[: len(kinds)]) if cell != "-"}
        for kind in {kinds[i] for i in shares}:
            ports = frozenset(i for i in shares if kinds[i] == kind)
            # Only a division surely holds its port. The models overrate some conversions.
            cycles = sum(shares[i] for i in ports)
            demand[ports] += round(count * (cycles if "div" in row else min(cycles, 1)))
    sets = {a | b | c for a in demand for b in demand for c in demand}
    return max(sum(n for ports, n in demand.items() if ports <= each) / len(each) for each in sets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", type=Path, default=Path("build/cli/normfuse"))
    parser.add_argument("--mca", default="llvm-mca", help="one that knows this CPU")
    options = parser.parse_args()
    program = options.command.resolve()
    os.environ |= {"NORMFUSE_TARGET": "avx2", "NORMFUSE_NUM_THREADS": "1"}
    print(f"| {ROWS}x{COLS} | dtype | Vector instructions for 16 elements |", end=" ")
    print("Cycles an element | Roofline | Share |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        hertz = cycles_per_second(Path(name))
        for op in (*OPERATORS, *GRADIENTS):
            for dtype in ("bfloat16", "float16"):
                call = [op, "--shape", f"{ROWS}x{COLS}", "--dtype", dtype]
                counts = executed(program, call, Path(name))
                timing = json.loads(output_of(program, "bench", *call, "--json"))["cases"][0]
                cycles = timing["seconds"] * hertz / ROWS / COLS
                least = least_cycles(counts, options.mca) / ROWS / COLS
                each = counts.total() * 16 / ROWS / COLS
                figures = f"{each:.0f} | {cycles:.2f} | {least:.2f} | {least / cycles:.0%}"
                print(f"| {op} | {dtype} | {figures} |", flush=True)
    print(f"\nAt {hertz / 1e9:.2f} GHz.")


if __name__ == "__main__":
    main()
