"""fp8 in files, and `check` on codes and scales."""

import ml_dtypes
import numpy as np
import pytest
import safetensors.torch
import torch

VALUES = [0.0, -1.5, 448.0, 2.0**-9]


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_fp8_goes_through_each_kind_of_file(cli, name):
    array = np.array(VALUES).astype(getattr(ml_dtypes, name))
    np.save("a.npy", array)
    safetensors.torch.save_file(
        {"x": torch.tensor(VALUES).to(getattr(torch, name))}, "a.safetensors"
    )
    for out in "b.npy", "b.safetensors":
        cli(f"run Cast x=values:float32:0,-1.5,448,2^-9 dtype={name} -o {out}")
    assert np.load("b.npy").view(array.dtype).tolist() == VALUES
    assert safetensors.torch.load_file("b.safetensors")["y"].float().tolist() == VALUES
    for source in "a.npy", "a.safetensors", "b.npy", "b.safetensors":
        cli(f"run Cast x={source} dtype=float32 -o wide.npy")
        assert np.load("wide.npy").tolist() == VALUES


def test_a_fixed_scale_writes_and_checks_no_scale(cli):
    call = "Quantize --shape 3x70 fixed_scale=values:float32:0.01"
    assert [each["name"] for each in cli.json(f"run {call} -o out")["written"]] == ["q"]
    assert cli.json(f"check {call} --outputs out")["unchecked"] == []
    assert "this call has none" in cli.refuses(f"check {call} q=out/q.npy scale=out/q.npy")


def test_a_code_may_be_off_only_where_its_value_may(cli):
    x = np.array([[127, 50.5, 20, -3.3]], np.float16)
    np.save("x.npy", x)
    # This norm changes nothing, but its float16 result may be one ulp off, and so pass the tie.
    np.save("gamma.npy", np.full(4, np.sqrt(np.mean(x.astype(float) ** 2)), np.float32))
    norm = "RmsNormQuant gamma=gamma.npy epsilon=0"

    def check(call, codes, scale, status):
        np.array(codes, np.int8).tofile("q.bin")
        np.array(scale, np.float32).tofile("scale.bin")
        cli(f"check {call} x=x.npy q=q.bin scale=scale.bin", status=status)

    check("Quantize", [127, 50, 20, -3], 1, status=0)
    check("Quantize", [127, 51, 20, -3], 1, status=1)
    check("Quantize", [127, 50, 20, -3], 1.0001, status=1)
    check(norm, [127, 50, 20, -3], 1, status=0)
    check(norm, [127, 51, 20, -3], 1.0001, status=0)
    check(norm, [127, 49, 20, -3], 1, status=1)
    check(norm, [127, 50, 21, -3], 1, status=1)
    check(norm, [127, 50, 20, -3], 1.002, status=1)


def through_half(values):
    return values.astype(np.float16).astype(np.float32)


ONE = np.float32(1)
QUANTISERS = {
    None: {
        "scale_of": lambda x: abs(x).max(1) * (ONE / 127),
        "quotient": lambda x, s: x * (ONE / s),
    },
    "float16_quotient": {"quotient": lambda x, s: through_half(x / s)},
    "float16_scale": {"scale_of": lambda x: through_half(abs(x).max(1) / 127)},
    "over_128": {"scale_of": lambda x: abs(x).max(1) / 128},
    "signed_maximum": {"scale_of": lambda x: x.max(1) / 127},
    "multiplied": {"quotient": np.multiply},
    "inverse_scale": {"stored": np.reciprocal},
}


# A norm's own bound is wider than two of the faults.
@pytest.mark.parametrize(
    ("op", "fault"),
    [("Quantize", each) for each in QUANTISERS]
    + [("RmsNormQuant", each) for each in QUANTISERS if each not in (None, "float16_scale")],
)
def test_a_quantisers_fault_is_named(cli, op, fault):
    def kernel(x, scale_of=lambda x: abs(x).max(1) / 127, quotient=np.divide, stored=np.asarray):
        scale = scale_of(x)
        np.save("q.npy", np.rint(quotient(x, scale[:, None])).clip(-128, 127).astype(np.int8))
        np.save("scale.npy", stored(scale))

    x = np.random.default_rng(0).normal(size=(96, 232)).astype(np.float32)
    np.save("x.npy", x.astype(np.float16))
    x = through_half(x)
    kernel(
        x if op == "Quantize" else through_half(x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6)),
        **QUANTISERS[fault],
    )
    call = f"check {op} x=x.npy q=q.npy scale=scale.npy"
    found = cli.json(call, status=1)["findings"][0]
    assert (found["kind"], found["evidence"].get("fits")) == (
        "quantiser" if fault else "reciprocal",
        fault,
    )
    if fault is None:
        cli(f"{call} q.tolerance=1ulp scale.tolerance=2ulp")


def test_calibration_in_a_raw_file_is_a_row_and_a_bare_number_gets_a_hint(cli):
    cli("run Quantize --shape 4x64 smooth=random:bf16:64 --save-inputs --raw -o out")
    assert cli.json("check Quantize --shape 4x64 --dtype bf16 --inputs out --outputs out")["passed"]
    assert "values:float32:0.05" in cli.refuses("run Quantize --shape 4x64 fixed_scale=0.05 -o out")
