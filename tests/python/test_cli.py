"""The subcommands."""

import os
import pty
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import normfuse

SUBCOMMANDS = ["ops", "describe", "info", "run", "check", "plan", "bench"]
STRIDED = (
    "x=random:float16:200 x.shape=6x16 gamma=random:float16:1x16 beta=random:float16:1x16 "
    "xStrides=values:int32:32,1 xOffset=values:int32:24"
)
CALLS = {
    "LayerNormWithStride": STRIDED,
    "Cast": "x=values:int64:9007199254740993,-5,0 dtype=int64",
    "TransData": "x=random:int8:2x7x3x5 x.format=nhwc format=NC1HWC0",
    "InterleaveRope": "--shape 2x3x4x8",
    "RmsNorm": "--shape 2x3x70 rounding=llama gamma_offset=1 epsilon=2^-3",
    "Add": "--shape 3x70 x2=random:float32:70 alpha=-0.3 dtype=fp16",
}


def test_the_python_package_has_the_command():
    printed = subprocess.check_output([sys.executable, "-m", "normfuse", "--version"], text=True)
    assert printed == f"normfuse {normfuse.__version__}\n"


def test_ops_describe_and_info(cli):
    assert cli.json("ops")[0]["name"] == cli("ops").split()[0] == "AddRmsNormCast"
    assert [port["name"] for port in cli.json("describe RmsNorm")["inputs"]] == ["x", "gamma"]
    assert re.search(r"rounding +unfused, llama or once +unfused", cli("describe RmsNorm"))
    targets = cli.json("info")["targets"]
    assert targets[0] in cli("info")
    assert targets[-1] == "scalar"


def test_info_lists_the_packages_targets(cli):
    assert cli.json("info")["targets"] == normfuse.targets()
    assert normfuse.targets()[0] in cli("info")


def test_every_operator_runs_passes_its_check_and_is_timed(cli):
    for op in [entry["name"] for entry in cli.json("ops")]:
        call = f"{op} {CALLS.get(op, '--shape 3x70')}"
        written = cli.json(f"run {call} -o {op}")["written"]
        report = cli.json(f"check {call} --outputs {op}")
        assert [o["name"] for o in report["outputs"]] == [w["name"] for w in written]
        assert cli.json(f"bench {call}")["cases"][0]["gigabytes_per_second"] > 0

        wrong = np.load(written[0]["path"])
        wrong.reshape(-1).view(np.uint8)[-1] ^= 0x40
        np.save(written[0]["path"], wrong)
        assert (
            cli.json(f"check {call} --outputs {op}", status=1)["outputs"][0]["beyond_tolerance"]
            == 1
        )


def test_check_tells_neighbouring_int64_apart(cli):
    call = "check Cast x=values:int64:9007199254740993 dtype=int64 y=values:int64:9007199254740992"
    assert cli.json(call, status=1)["outputs"][0]["first_beyond"]["wanted"] == 9007199254740993


def test_run_gives_what_the_library_does_and_the_same_random_data_each_time(cli):
    cli("run AddRmsNormCast --shape 4x64 --dtype fp16 epsilon=1e-2 --save-inputs -o a.safetensors")
    saved = safetensors.numpy.load_file("a.safetensors")
    result = normfuse.add_rms_norm_cast(saved["x1"], saved["x2"], saved["gamma"], 1e-2)
    for name, array in result._asdict().items():
        np.testing.assert_array_equal(saved[name], array, strict=True)
    assert not np.array_equal(saved["x1"], saved["x2"])

    # SplitMix64, as the manual gives it.
    def mix(z):
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    state = mix(mix(7) + ord("x"))
    wanted = [(mix((state + i * 0x9E3779B97F4A7C15) % 2**64) >> 40) / 2**23 - 1 for i in (1, 2, 3)]
    cli("run Cast x=random:float32:3 dtype=float64 --seed 7 -o y.npy")
    assert np.load("y.npy").tolist() == wanted


def test_a_strided_view_is_read_from_its_buffer(cli):
    cli(f"run LayerNormWithStride {STRIDED} --save-inputs -o out")
    x, gamma, beta, y = (np.load(f"out/{name}.npy") for name in ("x", "gamma", "beta", "y"))
    view = np.lib.stride_tricks.as_strided(x[24:], (6, 16), (64, 2))
    np.testing.assert_array_equal(y, normfuse.layer_norm(view, gamma[0], beta[0]).y)
    past_the_end = STRIDED.replace(":24", ":25")
    assert "reaches element 200" in cli.refuses(f"run LayerNormWithStride {past_the_end} -o out")


def device_dump(rounding, shape=(16, 64)):
    """A user's kernel, in NumPy. Saves its inputs, and returns its outputs."""
    x1, x2, gamma = np.random.default_rng(0).normal(size=(3, *shape)).astype(np.float16)
    np.save("x1.npy", x1)
    np.save("x2.npy", x2)
    np.save("gamma.npy", gamma[0])
    total = x1.astype("f4") + x2
    v = (total if rounding == "once" else total.astype("f2")).astype("f8")
    rstd = 1 / np.sqrt((v * v).mean(-1, keepdims=True) + 1e-6)
    y = ((v * rstd).astype("f2") if rounding == "llama" else v * rstd) * gamma[0].astype("f8")
    y1 = (y if rounding == "once" else y.astype("f2")).astype("f4")
    return {"y1": y1, "y2": y.astype("f2"), "rstd": rstd.astype("f4"), "x": total.astype("f2")}


CHECK = "check AddRmsNormCast x1=x1.npy x2=x2.npy gamma=gamma.npy"


@pytest.mark.parametrize("rounding", ["unfused", "llama", "once"])
def test_check_says_which_rounding_a_dump_has(cli, rounding):
    Path("dump").mkdir()
    for name, array in device_dump(rounding).items():
        array.tofile(f"dump/{name}.bin")
    assert cli.json(f"{CHECK} --outputs dump rounding={rounding}")["best_roundings"] == [rounding]
    other = "unfused" if rounding == "once" else "once"
    printed = cli(f"{CHECK} --outputs dump rounding={other}", status=1)
    assert f"matches rounding={rounding} best" in printed
    assert printed.endswith("MISMATCH\n")


def test_check_finds_the_worst_element_and_takes_other_tolerances(cli):
    y2 = device_dump("unfused")["y2"]
    right = float(y2[5, 7])
    y2.view(np.uint16)[5, 7] += 3
    np.save("y2.npy", y2)
    report = cli.json(f"{CHECK} y2=y2.npy", status=1)
    (found,) = report["outputs"]
    assert (found["elements"], found["unequal"], found["beyond_tolerance"]) == (1024, 1, 1)
    assert found["worst_ulp"] == {"ulps": 3, "at": [5, 7], "got": y2[5, 7], "wanted": right}
    relative = abs(float(y2[5, 7]) / right - 1)
    assert found["worst_relative"]["relative"] == pytest.approx(relative)
    assert (report["rounding"], report["best_roundings"]) == ("unfused", ["unfused"])
    assert report["unchecked"] == ["y1", "rstd", "x"]
    for options, status in [
        ("--tolerance historical", 1),
        ("--tolerance 2ulp", 1),
        ("--tolerance 3ulp", 0),
        (f"--tolerance {relative * 0.99}", 1),
        (f"--tolerance 0 y2.tolerance={relative * 1.01}", 0),
        ("--absolute 1", 0),
    ]:
        cli(f"{CHECK} y2=y2.npy {options}", status=status)
    y2[0, 1] = np.nan
    np.save("y2.npy", y2)
    found = cli.json(f"{CHECK} y2=y2.npy --tolerance 1e9ulp", status=1)["outputs"][0]
    assert (found["first_beyond"]["got"], found["worst_ulp"]["ulps"]) == ("nan", "inf")


@pytest.mark.parametrize(
    ("rounding", "name", "error", "status"),
    [
        ("unfused", "rstd", 0.9 * 2**-13, 0),
        ("unfused", "rstd", 1.1 * 2**-13, 1),
        ("unfused", "y1", 0.9 * 2**-10, 0),
        ("unfused", "y1", 1.1 * 2**-10, 1),
        ("once", "y1", 0.9 * 2**-13, 0),
        ("once", "y1", 1.1 * 2**-13, 1),
    ],
)
def test_the_historical_thresholds(cli, rounding, name, error, status):
    np.save("out.npy", (device_dump(rounding)[name] * (1 + error)).astype("f4"))
    cli(f"{CHECK} rounding={rounding} {name}=out.npy --tolerance historical", status=status)


def test_a_large_sample_must_be_nearly_all_equal(cli):
    y2 = device_dump("unfused", (256, 4096))["y2"]
    y2.view(np.uint16)[0] ^= y2[0] != 0
    np.save("y2.npy", y2)
    (found,) = cli.json(f"{CHECK} y2=y2.npy --absolute 1e-30", status=1)["outputs"]
    assert (found["beyond_tolerance"], found["too_many_unequal"]) == (0, True)


def test_a_small_sample_may_have_a_few_unequal_elements_but_no_row_of_them(cli):
    y2 = device_dump("unfused")["y2"]
    y2.view(np.uint16)[3, 5] += 1
    np.save("y2.npy", y2)
    assert cli.json(f"{CHECK} y2=y2.npy")["findings"] == []
    y2.view(np.uint16)[0] += 1
    np.save("y2.npy", y2)
    assert "no order of summation explains" in cli(f"{CHECK} y2=y2.npy", status=1)


def test_y1_must_be_a_16_bit_number(cli):
    np.save("y1.npy", device_dump("unfused")["y1"] * np.float32(1 + 2**-12))
    cli(f"{CHECK} y1=y1.npy", status=1)


def test_the_sign_of_a_zero_counts_only_where_bits_are_moved(cli):
    cli("check RmsNorm x=values:f16:0,-1 gamma=values:f16:-1,1 y=values:f16:0,-1.414")
    cli("check Cast x=values:f32:-0 dtype=f16 y=values:f16:0", status=1)


@pytest.mark.parametrize("bits", [[0x0280, 0x3C00, 0x3C00, 0x2E66], [0x3C00, 0, 0, 0, 0x227B, 0]])
def test_raw_numbers_may_look_like_another_format(cli, bits):
    np.array(bits, "u2").tofile("a.bin")
    cli(f"check Cast x=a.bin:f16:{len(bits)} dtype=f16 y=a.bin")


def test_plan_needs_no_data(cli):
    plan = cli.json("plan AddRmsNormCast --shape 1000000x1000x128 --dtype fp16")
    assert (plan["rows"], plan["cols"], plan["mode"], plan["tiling_key"]) == (
        10**9,
        128,
        "MergeN",
        12,
    )
    assert plan["outputs"][2]["shape"] == [1000000, 1000, 1]
    split = cli("plan RmsNorm --shape 2x1048576 --tiling splitd --threads 2")
    assert re.search(r"mode +SplitD\nreason .*\ntiling_key +31\n", split)
    assert re.search(r"workspace_bytes +[1-9]", split)


def test_bench_sweeps_with_progress_on_a_terminal(cli):
    cases = cli.json("bench AddRmsNormCast --shape 1..3x64 --dtype bf16 --dtype fp16")["cases"]
    assert [(case["dtype"], case["shape"][0]) for case in cases] == [
        (dtype, rows) for dtype in ("bfloat16", "float16") for rows in (1, 2, 3)
    ]
    assert [case["bytes"] for case in cases[:3]] == [
        (12 * 64 + 4) * rows + 128 for rows in (1, 2, 3)
    ]
    assert all(case["share_of_limit"] > 0 for case in cases)
    screen, terminal = pty.openpty()
    words = ["bench", "RmsNorm", "--shape", "1x64"]
    assert b"of the limit" in subprocess.check_output([*cli.program, *words], stderr=terminal)
    assert b"case 1 of 1, round" in os.read(screen, 4096)


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_the_example_in_the_help_works(cli, subcommand):
    for name in ("a", "b", "x"):
        np.save(f"{name}.npy", np.ones((2, 8), "f2"))
    np.save("g.npy", np.ones(8, "f2"))
    np.ones(16, "f2").tofile("device_y.bin")
    safetensors.numpy.save_file({"model.norm.weight": np.ones(8, "f2")}, "model.safetensors")
    example = re.search(r"Example:\s+normfuse (.*)", cli(f"{subcommand} --help"), re.S).group(1)
    assert shlex.split(example)[0] == subcommand
    cli(example)


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("", "subcommand is missing"),
        ("chek", 'did you mean "check"'),
        ("describe rms_norm", 'did you mean "RmsNorm"'),
        ("describe aclnnAddRmsNormCast", 'did you mean "AddRmsNormCast"'),
        ("plan RmsNorm --shape 8 gama=a.npy", 'did you mean "gamma"'),
        ("plan RmsNorm --shape 8 eps=1", 'did you mean "epsilon"'),
        ("plan RmsNorm --shape 8 rounding=lama", 'did you mean "llama"'),
        ("plan RmsNorm --shpe 8", 'did you mean "--shape"'),
        ("plan RmsNorm a.npy", "NAME=VALUE"),
        ("plan RmsNorm", "x: it is missing"),
        ("plan RmsNorm x=float16:8", "random:float16:8"),
        ("plan RmsNorm --shape 8 epsilon=1,5", "is no number"),
        ("plan RmsNorm --shape 8 epsilon=-1", "RmsNorm: epsilon"),
        ("plan RmsNorm --shape 8 axes=1 axes=1", "given twice"),
        ("plan RmsNorm --shape 8 y=a.npy", "only check takes"),
        ("plan RmsNorm --shape 8x4,096", "is no shape"),
        ("plan RmsNorm --shape 1..2x8", "only bench"),
        ("plan RmsNorm --shape 8 --threads 0", "1 to 1024"),
        ("plan RmsNorm x=values:float16:1 --seed 1", "no input is random"),
        ("plan RmsNorm x=values:float16:1 --dtype fp16", "--shape"),
        ("plan RmsNorm x=values:float16:1 x.shape=2", "cannot become"),
        ("plan Cast x=values:int8:200 dtype=bool", "does not fit"),
        ("plan Cast x=values:int8:1 dtype=bool --shape 1", "so is every input"),
        ("plan AddRmsNormCast --shape 8 --product kirin9030", "on kirin9030"),
        ("plan RmsNorm x=values:float16:1 --shape 2x1", "--shape is [2, 1], but x has [1]"),
        ("check RmsNorm --shape 8 y=random:bf16:8 --tolerance 2", "did you mean 2ulp"),
        ("run RmsNorm --shape 8 -o=out", "takes a space"),
        ("run RmsNorm --shape 8", "--out is required"),
        ("run RmsNorm --shape 8 -o y.npy", "holds one tensor"),
        ("run RmsNorm --shape 2000000000x2000000 -o out", "no memory"),
        ("check RmsNorm --shape 8", "nothing to check"),
        ("check RmsNorm --shape 8 --outputs .", "no output of RmsNorm"),
        ("check RmsNorm --shape 8 y=random:bf16:4", "must be bfloat16 [8]"),
        ("check RmsNorm --shape 8 y=random:bf16:8 --tolerance historic", '"historical"'),
        ("check RmsNorm --shape 8 y=random:bf16:8 rstd.tolerance=0", "rstd is not"),
    ],
)
def test_bad_input_is_explained(cli, words, text):
    assert text in cli.refuses(words)
    assert not os.listdir()


def test_a_report_that_cannot_be_written_is_an_error(cli):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*cli.program, "ops"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
