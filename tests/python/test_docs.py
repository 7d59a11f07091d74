"""Every fenced sample of the manual is run, or is part of something that is."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import normfuse

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# These take minutes each. tests/consumer/run, scripts/wheel and .ci/run have them, except
# for the wheel with CUDA, whose sources .ci/run builds through CMake.
BUILDING = (
    "scripts/demo",
    "scripts/test",
    "pip install .",
    "cmake -S . -B build",
    "c++ -std=c++20",
)


def samples(language):
    return [
        pytest.param(blocks, id=page.name)
        for page in PAGES
        if (blocks := [code for kind, code in FENCED.findall(page.read_text()) if kind == language])
    ]


def test_no_sample_is_in_another_language():
    kinds = {kind for page in PAGES for kind, _ in FENCED.findall(page.read_text())}
    assert kinds == {"python", "cpp", "sh", "json"}


@pytest.mark.parametrize("blocks", samples("python"))
def test_python_runs(blocks, capsys):
    if 'device="cuda"' in blocks[0] and normfuse.devices() == ["cpu"]:
        pytest.skip("there is no GPU")
    model = torch.nn.Sequential(torch.nn.Embedding(4, 64), torch.nn.RMSNorm(64))
    names = {"torch": torch, "normfuse": normfuse, "model": model, "tokens": torch.arange(4)}
    for block in blocks:
        exec(block, names)
    results = [names[name] for name in ("y2", "y", "q") if name in names]
    assert results or "swapped 1" in capsys.readouterr().out
    assert all(bool((abs(result) < np.inf).all()) for result in results)


@pytest.mark.parametrize("blocks", samples("cpp"))
def test_cpp_is_from_an_example(blocks):
    """A line of dots, or an empty one, may stand for more code."""
    files = [*ROOT.glob("examples/*.cc"), *ROOT.glob("src/**/gated_rms_norm*")]
    examples = ["".join(file.read_text().split()) for file in files]
    for block in blocks:
        pieces = re.split(r"\n\s*(?:\.\.\.)?\n", block)
        pattern = ".*".join(re.escape("".join(piece.split())) for piece in pieces)
        assert any(re.search(pattern, example) for example in examples), block


@pytest.mark.parametrize("blocks", samples("sh"))
def test_commands_run(blocks, cli):
    for line in "".join(blocks).replace("\\\n", "").splitlines():
        if line.startswith(BUILDING):
            continue
        program, command, *arguments = shlex.split(line, comments=True)
        assert program == "normfuse"
        if "y=device_y.bin" in arguments:
            shutil.copy("golden/y.bin", "device_y.bin")
        assert cli(command, *arguments)


@pytest.mark.parametrize("blocks", samples("json"))
def test_json_is_the_start_of_a_manifests_entry(blocks, cli):
    entry = json.loads(cli("describe AddRmsNormCast --json"))["products"]["ascend910b"][0]
    shortened = {**entry, "inputs": entry["inputs"][:1], "outputs": entry["outputs"][:1]}
    assert [json.loads(block) for block in blocks] == [shortened]
