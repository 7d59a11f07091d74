"""Profiles a graph full of casts. Writes NAME.dot for Graphviz, and NAME.json for Perfetto."""

import argparse
from pathlib import Path

import numpy as np

import normfuse

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", metavar="NAME")
name = parser.parse_args().name

graph = normfuse.Graph()
graph.input("x", "float16", (None, 4096))
graph.input("residual", "float16", (None, 4096))
graph.constant("bias", np.ones(4096, np.float32))
graph.constant("gamma", np.ones(4096, np.float16))
graph.node("wide", "Cast", "x", dtype="float32")
graph.node("biased", "Add", "wide", "bias")
graph.node("narrow", "Cast", "biased", dtype="float16")
graph.node("sum", "Add", "narrow", "residual")
graph.node("norm", "RmsNorm", "sum", "gamma")
graph.node("y", "Cast", "norm", dtype="float32")
graph.output("y", "sum")

x, residual = np.random.default_rng(0).normal(size=(2, 512, 4096)).astype(np.float16)
profile = graph.compile().profile({"x": x, "residual": residual})
print(profile)
Path(f"{name}.dot").write_text(profile.to_dot(), encoding="utf-8")
Path(f"{name}.json").write_text(profile.to_chrome_trace(), encoding="utf-8")
