"""`normfuse check` on honest and faulty kernels."""

import random
import xml.etree.ElementTree as ET
from pathlib import Path

import kernel_zoo as zoo
import ml_dtypes
import numpy as np
import pytest
import torch


@pytest.mark.parametrize("name", zoo.HONEST)
def test_an_honest_kernel_passes_with_no_finding(cli, name):
    for case in random.Random(name).sample(list(zoo.cases(zoo.DATA, [0])), 12):
        report = zoo.check(cli.program, case, zoo.HONEST[name], is_whole=True)
        assert (report["passed"], report["findings"]) == (True, []), case


@pytest.mark.parametrize("data", ["normal", "outliers", "constant"])
def test_a_long_sum_in_order_is_honest(cli, data):
    case = zoo.Case("AddRmsNormCast", "float16", (2, 65536), data)
    assert zoo.check(cli.program, case, zoo.HONEST["in order"], is_whole=True)["passed"]


@pytest.mark.parametrize("name", zoo.FAULTS)
def test_a_fault_is_caught_and_named_first(cli, name):
    kind, keywords, _ = zoo.FAULTS[name]
    cases = [case for case in zoo.faulty_cases(name) if case.shape == (8, 100)]
    for turn, case in enumerate(random.Random(name).sample(cases, 2)):
        report = zoo.check(cli.program, case, keywords, is_whole=turn == 0)
        assert (report["passed"], report["findings"][0]["kind"]) == (False, kind), case


@pytest.mark.parametrize(
    ("name", "shape", "evidence"),
    [
        ("truncates", (1, 24), {"fits": "trunc", "left_wrong": 0}),
        ("epsilon 1e-6", (1, 24), {"fits": 1e-6, "given": 1e-5, "outside_root": False}),
        ("epsilon 3e-4", (64, 520), {"fits": 3e-4}),
        ("epsilon outside", (8, 100), {"fits": 1e-5, "outside_root": True}),
        ("padded divisor", (48, 3000), {"fits": 3072, "given": 3000}),
        ("n-1", (1, 3000), {"fits": 2999}),
        ("wrong tail", (8, 100), {"first": 92, "last": 99}),
        ("every 16th column", (1, 3000), {"period": 16, "places": [15]}),
        ("one core's rows", (64, 520), {"first": 2, "last": 5}),
        ("padded", (8, 100), {"pitch": 128}),
    ],
)
def test_a_finding_has_its_evidence(cli, name, shape, evidence):
    case = zoo.Case("RmsNorm", "float16", shape, "small" if "epsilon" in name else "normal")
    found = zoo.check(cli.program, case, zoo.FAULTS[name][1], is_whole=False)["findings"][0]
    assert found["evidence"].items() >= evidence.items()


def dump(name, shape=(8, 100)):
    case = zoo.Case("RmsNorm", "float16", shape)
    for key, array in case.inputs().items():
        np.save(key, array)
    zoo.kernel(case, **zoo.FAULTS[name][1])["y"].tofile("y.bin")
    return "check RmsNorm epsilon=1e-5 --inputs . y=y.bin"


def test_a_given_tolerance_decides_and_the_findings_still_show(cli):
    call = dump("truncates")
    for tolerance, status in [("promise", 1), ("historical", 0), ("1ulp", 0), ("0.5ulp", 1)]:
        printed = cli(f"{call} --tolerance {tolerance}", status=status)
        assert "Likeliest cause (rounding_bias): The results lean toward zero" in printed
        assert "rounding=" not in printed
    cli(f"{call} --absolute 0.01")


def test_it_says_when_no_cause_is_known(cli):
    assert "no known cause" in cli(dump("noise"), status=1)


def test_the_plot_shows_where_the_errors_are(cli):
    call = dump("wrong tail")
    assert ".svg" in cli.refuses(f"{call} --plot y.bin")
    cli(f"{call} --plot errors.svg", status=1)
    marks = [each for each in ET.parse("errors.svg").getroot() if each.get("fill") == "#c53030"]
    assert len(marks) == 8 * 8 + 8 + 8
    assert min(float(each.get("x")) for each in marks) == pytest.approx(70 + 640 * 0.92)


@pytest.mark.parametrize(
    ("call", "fault", "kind"),
    [
        ("GatedActivation", "activation=gelu_tanh", "activation"),
        ("GatedActivation", "rounding=once", "rounding"),
        ("GatedRmsNorm", "order=before", "order"),
        ("GatedRmsNorm --data near_epsilon", "epsilon=1e-5", "epsilon"),
        ("Rope", "style=pairs", "style"),
        ("RmsNormRope --data near_epsilon", "epsilon=0", "epsilon"),
        ("RmsNormQuant", "rounding=once", "rounding"),
        ("RmsNormQuant --data near_epsilon", "epsilon=1e-5", "epsilon"),
        ("RmsNormGrad", "gamma_offset=1", "gamma_offset"),
        ("Cast dtype=int8 --data overflow x=random:f16:8x64", "mode=floor", "mode"),
        ("Add", "alpha=0", "alpha"),
    ],
)
def test_every_operator_gets_the_guesses_that_apply_to_it(cli, call, fault, kind):
    call += "" if "random" in call else " --shape 8x64"
    cli(f"run {call} {fault} -o out")
    first = cli.json(f"check {call} --outputs out", status=1)["findings"][0]
    assert first["kind"] == kind


def test_truncated_codes_and_a_gradient_without_its_mean_are_named(cli):
    cli("run Quantize --shape 4x64 --dtype fp32 --save-inputs -o a")
    np.save("a/q.npy", (np.load("a/x.npy") / np.load("a/scale.npy")).astype(np.int8))
    report = cli.json("check Quantize --inputs a --outputs a", status=1)
    assert report["findings"][0]["kind"] == "rounding_bias"

    cli("run RmsNormGrad --shape 4x64 --dtype fp32 --save-inputs -o b")
    np.save("b/dx.npy", np.load("b/dy.npy") * np.load("b/gamma.npy") * np.load("b/rstd.npy"))
    report = cli.json("check RmsNormGrad --inputs b --outputs b", status=1)
    assert report["findings"][0]["kind"] == "missing_term"


def test_harsher_data_shows_what_uniform_data_hides(cli):
    def x_of(kind):
        cli(f"run Cast --shape 8x512 --dtype fp32 dtype=fp32 --data {kind} -o {kind}.npy")
        return np.load(f"{kind}.npy")

    cli("run Cast --shape 8x512 --dtype fp32 dtype=fp32 -o default.npy")
    uniform = x_of("uniform")
    assert Path("default.npy").read_bytes() == Path("uniform.npy").read_bytes()
    assert np.array_equal(
        x_of("outliers") / uniform, np.tile(1 + 255 * (np.arange(512) % 97 == 3), (8, 1))
    )
    assert np.array_equal(x_of("large_mean"), uniform + 64)
    squares = np.mean(x_of("near_epsilon") ** 2, -1)
    assert squares.min() < 1e-8 < 1e-6 < 1e-5 < squares.max()
    assert (x_of("overflow") ** 2 > 65504).mean() > 0.5

    call = "RmsNorm --shape 8x512 --dtype bf16"
    cli(f"run {call} --data overflow --save-inputs -o out")
    assert np.abs(np.load("out/gamma.npy").view(ml_dtypes.bfloat16)).max() <= 1
    assert "no activation is random" in cli.refuses("plan RmsNorm --inputs out --data outliers")
    assert 'mean "outliers"' in cli.refuses(f"plan {call} --data outlier")


@pytest.mark.parametrize("mean", [0, 3, 64, 1000])
def test_pytorchs_layer_norm_backward_passes(cli, mean):
    torch.manual_seed(0)
    x, dy, gamma = torch.rand(8, 1024) + mean, torch.randn(8, 1024), torch.randn(1024)
    _, mean, rstd = torch.native_layer_norm(x, [1024], gamma, gamma, 1e-5)
    dx, dgamma, dbeta = torch.ops.aten.native_layer_norm_backward(
        dy, x, [1024], mean, rstd, gamma, gamma, [True] * 3
    )
    tensors = dict(x=x, dy=dy, gamma=gamma, mean=mean, rstd=rstd, dx=dx, dgamma=dgamma, dbeta=dbeta)  # noqa: C408
    for name, tensor in tensors.items():
        np.save(name, tensor.numpy())
    assert cli.json("check LayerNormGrad --inputs . --outputs .")["findings"] == []


def test_a_float32_output_of_the_wrong_precision(cli):
    def first_finding(op):
        return cli.json(f"check {op} --inputs {op} --outputs {op}", status=1)["findings"][0]

    for op in "AddRmsNormCast", "RmsNormGrad":
        cli(f"run {op} --shape 12x232 --dtype float16 --save-inputs -o {op}")
    x, rstd, gamma = (np.load(f"AddRmsNormCast/{name}.npy") for name in ("x", "rstd", "gamma"))
    np.save("AddRmsNormCast/y1.npy", x * rstd * gamma)
    assert "float16 result widened" in first_finding("AddRmsNormCast")["text"]
    np.save("RmsNormGrad/dgamma.npy", np.load("RmsNormGrad/dgamma.npy").astype("f2").astype("f4"))
    assert "rounded to float16" in first_finding("RmsNormGrad")["text"]


# Under AddressSanitizer, this also shows that no guess takes a weight's small buffer for x's.
def test_weights_are_found_swapped_beside_a_strided_view_of_their_shape(cli):
    view = "x=random:float16:104 x.shape=1x64 xStrides=values:int32:64,1 xOffset=values:int32:40"
    np.save("a.npy", np.linspace(1, 2, 64, dtype="f2")[None])
    np.save("b.npy", np.linspace(3, -1, 64, dtype="f2")[None])
    cli(f"run LayerNormWithStride {view} gamma=b.npy beta=a.npy -o out")
    check = f"check LayerNormWithStride {view} gamma=a.npy beta=b.npy y=out/y.npy"
    assert cli.json(check, status=1)["findings"][0]["evidence"]["inputs"] == ["gamma", "beta"]
