"""The command line reads what numpy and safetensors write, and they read what it writes."""

import json
import os
import pickle
import resource
import struct
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch

DTYPES = ["float64", "float32", "float16", "int64", "int32", "int16", "int8", "uint8", "bool"]
VALUES = np.arange(24).reshape(2, 3, 4)


def read_through(cli, source, *options):
    cli("run Cast", f"x={source}", "dtype=float64", "-o", "read.npy", *options)
    return np.load("read.npy")


def safetensors_bytes(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(first, last, shape, dtype="F16"):
    return {"dtype": dtype, "shape": shape, "data_offsets": [first, last]}


@pytest.mark.parametrize("dtype", DTYPES)
def test_npy_of_every_version_order_and_endianness(cli, dtype):
    for version, order, ends in [(1, "C", "<"), (2, "F", "<"), (3, "C", ">"), (1, "F", ">")]:
        array = VALUES.astype(np.dtype(dtype).newbyteorder(ends), order=order)
        with open("a.npy", "wb") as file:
            np.lib.format.write_array(file, array, version=(version, 0))
        np.testing.assert_array_equal(read_through(cli, "a.npy"), array)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (5,), (2, 3, 4)])
@pytest.mark.parametrize("dtype", [*DTYPES, "bfloat16"])
def test_both_formats_go_both_ways(cli, dtype, shape):
    array = np.resize(VALUES + 1, shape).astype(getattr(ml_dtypes, dtype, dtype))
    np.save("a.npy", array)
    cli(f"run Cast x=a.npy dtype={dtype} -o b.safetensors")
    tensor = safetensors.torch.load_file("b.safetensors")["y"]
    assert tensor.dtype == getattr(torch, dtype)
    np.testing.assert_array_equal(tensor.double(), array.astype(np.float64), strict=True)

    safetensors.torch.save_file({"any name": tensor}, "c.safetensors")
    cli(f"run Cast x=c.safetensors dtype={dtype} -o folder/made")
    assert np.load("folder/made/y.npy").dtype == np.load("a.npy").dtype
    np.testing.assert_array_equal(
        np.load("folder/made/y.npy").view(array.dtype), array, strict=True
    )


def test_a_checkpoint_with_metadata_and_foreign_tensors(cli):
    tensors = {
        "complex": torch.ones(3, dtype=torch.complex64),
        "rank 9": torch.ones([1] * 9),
        "model.norm:weight": torch.arange(4.0).bfloat16(),
    }
    safetensors.torch.save_file(tensors, "m.safetensors", {"format": "pt", "x": '[{"\\' * 20})
    assert read_through(cli, "m.safetensors:model.norm:weight").tolist() == [0, 1, 2, 3]
    assert "C64" in cli.refuses("plan RmsNorm x=m.safetensors:complex")
    assert 'mean "model.norm:weight"' in cli.refuses(
        "plan RmsNorm x=m.safetensors:model.norm.weight"
    )
    assert "FILE:TENSOR" in cli.refuses("plan RmsNorm x=m.safetensors")


def test_unaligned_data(cli):
    header = {"byte": entry(0, 1, [1], "NEW"), "x": entry(1, 97, [2, 3, 4], "F32")}
    for padding in range(4):
        text = json.dumps(header).encode() + b" " * padding
        Path("u").write_bytes(safetensors_bytes(text, b"\0" + VALUES.astype("f4").tobytes()))
        np.testing.assert_array_equal(read_through(cli, "u"), VALUES)


@pytest.mark.parametrize(
    "name", ["a b", "12:30:00", "größe 层", "random:float16:2", "-x=1", "\udcff"]
)
def test_paths_as_people_have_them(cli, name):
    Path(name).mkdir()
    np.save(f"{name}/{name}.npy", VALUES)
    Path(f"{name}/{name}.safetensors").write_bytes(safetensors.numpy.save({"a:b": VALUES}))
    VALUES.astype("f2").tofile(f"{name}/{name}.bin")
    for ending in ["npy", "safetensors:a:b", "bin:float16:2x3x4", "bin:fp16:[2, 3, 4]"]:
        np.testing.assert_array_equal(read_through(cli, f"{name}/{name}.{ending}"), VALUES)


def test_one_weight_of_a_huge_checkpoint_costs_only_its_pages(cli):
    size = 10 << 30
    header = {"rest": entry(0, size, [5 << 10, 1 << 20]), "w": entry(size, size + 4, [2])}
    with open("huge.safetensors", "wb") as file:
        file.write(safetensors_bytes(header))
        file.seek(size, os.SEEK_CUR)
        file.write(np.float16([3, 4]).tobytes())
    words = ["run", "Cast", "x=huge.safetensors:w", "dtype=int8", "-o", "w.npy"]
    process = subprocess.Popen([*cli.program, *words], stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert np.load("w.npy").tolist() == [3, 4]
    assert usage.ru_minflt + usage.ru_majflt < 20_000


def test_float64_is_explained_and_converted_on_request(cli):
    x = np.random.default_rng(0).normal(size=(4, 8))
    np.save("x.npy", x)
    np.save("rstd.npy", np.ones((4, 1)))
    call = "run RmsNormGrad dy=x.npy x=x.npy rstd=rstd.npy --save-inputs -o out"
    message = cli.refuses(call)
    assert all(part in message for part in ("x.npy", "astype", "--float64-as"))
    cli(call, "--float64-as", "float16")
    np.testing.assert_array_equal(np.load("out/x.npy"), x.astype(np.float16), strict=True)
    assert np.load("out/rstd.npy").dtype == np.float32
    assert "no tensor is float64" in cli.refuses("plan RmsNorm x=out/x.npy --float64-as float16")
    check = "check Cast x=out/x.npy dtype=float16 --float64-as float16"
    cli(check, "y=x.npy")
    assert "no tensor is float64" in cli.refuses(check, "y=out/x.npy")


def edited_npy(old, new):
    np.save("good.npy", np.ones((2, 3), "f2"))
    return Path("good.npy").read_bytes().replace(old, new)


def saved(save, value):
    with open("scratch", "wb") as file:
        save(file, value)
    return Path("scratch").read_bytes()


BAD_FILES = [
    ("a.npy", lambda: b"", "truncated"),
    ("a.npy", lambda: edited_npy(b"", b"")[:40], "truncated"),
    ("a.npy", lambda: edited_npy(b"", b"")[:-1], "11 bytes of data, but float16 [2, 3] needs 12"),
    ("a.npy", lambda: edited_npy(b"(2, 3)", b"(1, 3)"), "12 bytes of data"),
    ("a.npy", lambda: edited_npy(b"(2, 3)", b"(2,-3)"), "damaged"),
    ("a.npy", lambda: edited_npy(b"Y\x01", b"Y\x04"), "version 4.0"),
    ("a.npy", lambda: b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "the most is 65536"),
    ("a.npy", lambda: saved(np.save, np.array([{}])), "pickled"),
    ("a.npy", lambda: saved(np.save, np.ones(2, "f2,f2")), "records"),
    ("a.npy", lambda: saved(np.save, np.ones(2, "u2")), "view('V2')"),
    ("a.npy", lambda: saved(np.save, np.ones(2, "c8")), "<c8"),
    ("a.npy", lambda: pickle.dumps([1]), "pickle"),
    ("a.npz", lambda: saved(np.savez, VALUES), ".npz"),
    ("a.bin", lambda: saved(lambda file, x: torch.save(x, file), torch.ones(1)), "pickle"),
    ("a.bin", lambda: b"\0" * 8, "a.bin:float16:8x4096"),
    ("a.safetensors", lambda: b"\xff" * 16, "the most is 16777216"),
    ("a.safetensors", lambda: safetensors_bytes(b"{}")[:-1], "truncated"),
    ("a.safetensors", lambda: safetensors_bytes(b"[]"), "not a JSON object"),
    ("a.safetensors", lambda: safetensors_bytes(b"[" * 10**7), "nested"),
    ("a.safetensors", lambda: safetensors_bytes({"x": 1}), "dtype must be a string"),
    ("a.safetensors", lambda: safetensors_bytes({"x": entry(0, 4, [2])}, b"12"), "truncated"),
    ("a.safetensors", lambda: safetensors_bytes({"x": entry(0, 2, [2])}, b"12"), "does not fit"),
    ("a.safetensors", lambda: safetensors_bytes({"x": entry(2, 4, [1])}, b"1234"), "starts at 2"),
    (
        "a.safetensors",
        lambda: safetensors_bytes({"x": entry(0, 2, [1]), "y": entry(0, 2, [1])}, b"12"),
        "starts at 0",
    ),
]


@pytest.mark.parametrize(("name", "contents", "text"), BAD_FILES)
def test_a_bad_file_is_named_and_nothing_is_written(cli, name, contents, text):
    Path(name).write_bytes(contents())
    message = cli.refuses(f"run Cast x={name} dtype=int8 -o out")
    assert message.startswith(f"normfuse: x: {name}: ")
    assert text in message
    assert not Path("out").exists()


def test_what_is_no_file_is_refused_at_once(cli):
    os.mkfifo("pipe")
    for source, text in [("pipe", "a pipe"), (".", "a folder"), ("none.npy", "No such file")]:
        assert text in cli.refuses(f"plan RmsNorm x={source}")


def test_an_output_may_replace_an_input(cli):
    Path("data").mkdir()
    np.save("data/x.npy", np.ones((64, 64), "f2"))
    Path("data/x.npy").chmod(0o640)
    Path("link").symlink_to("data")
    cli("run AddRmsNorm x1=data/x.npy x2=data/x.npy --shape 64x64 --dtype fp16 -o link")
    assert (np.load("data/x.npy") == 2).all()
    assert Path("data/x.npy").stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir("data")) == ["rstd.npy", "x.npy", "y.npy"]


@pytest.mark.parametrize("out", ["old", "old/y.safetensors", "new/deeper"])
def test_a_write_that_fails_changes_nothing(cli, out):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    Path("old").mkdir()
    for name in ("x.npy", "y.safetensors"):
        Path("old", name).write_text("precious")
    before = files()
    # x fits, and y, which is written after it, does not.
    message = cli.refuses(
        "run Cast --shape 3000 --dtype int8 dtype=float64 --save-inputs -o",
        out,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert out in message
    assert files() == before
