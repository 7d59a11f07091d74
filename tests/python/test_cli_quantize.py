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
