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


def test_raw_files_go_out_and_come_in_by_name(cli):
    made = "AddRmsNorm --shape 3x70 --dtype fp16"
    cli(f"run {made} --save-inputs -o npy")
    cli(f"run {made} --save-inputs --raw -o raw")
    for name in "x1", "gamma", "y", "rstd":
        assert Path(f"raw/{name}.bin").read_bytes() == np.load(f"npy/{name}.npy").tobytes()
    cli(f"check {made} --inputs raw --outputs npy")
    cli("check AddRmsNorm --inputs npy --outputs raw")
    cli("run Add --inputs npy -o sum.bin")
    assert Path("sum.bin").read_bytes() == Path("raw/x.bin").read_bytes()

    assert "--shape and --dtype" in cli.refuses("plan AddRmsNorm --inputs raw --shape 3x70")
    assert "add --raw" in cli.refuses(f"run {made} -o y.bin")
    assert "format of its own" in cli.refuses(f"run {made} --raw -o a.safetensors")
    assert "no input of" in cli.refuses("plan Cast x=npy/y.npy dtype=fp32 --inputs .")
    Path("raw/x2.bin").unlink()
    assert "x2: it is missing" in cli.refuses(f"plan {made} --inputs raw")


def test_a_raw_dump_may_have_a_pitch_and_an_offset(cli):
    cli("run RmsNorm --shape 3x70 --dtype fp16 --save-inputs -o .")
    for name, pitch in ("x", 80), ("y", 96), ("rstd", 8):
        array = np.load(f"{name}.npy")
        np.pad(array, ((0, 0), (0, pitch - array.shape[1])), constant_values=7).tofile(
            f"{name}.raw"
        )
    call = "check RmsNorm gamma=gamma.npy x=x.raw:fp16:3x70 x.pitch=80"
    assert "add y.pitch=96" in cli.refuses(f"{call} y=y.raw")
    cli(f"{call} y=y.raw y.pitch=96 rstd=rstd.raw rstd.pitch=8")
    Path("y.raw").write_bytes(b"abc" + Path("y.raw").read_bytes()[:-52])
    cli(f"{call} y=y.raw y.pitch=96 y.offset=3")
    for words, text in [
        ("y=y.raw y.pitch=97 y.offset=3", "with that pitch needs"),
        ("y=y.raw y.pitch=69", "has longer rows"),
        ("y=y.raw y.pitch=9000000000000000000", "more than any file"),
        ("y=y.raw y.offset=-1", "must be 0 to"),
        ("y=y.npy y.offset=0", "not a raw file"),
        ("y=y.npy rstd.pitch=8", "rstd is not"),
    ]:
        assert text in cli.refuses(f"{call} {words}")
    np.save("y.npy", np.load("y.npy").T)
    assert "may be transposed" in cli.refuses(f"{call} y=y.npy")


def save_shards():
    Path("model").mkdir()
    shards = {"a": "model-1.safetensors", "norm.weight": "model-2.safetensors"}
    for number, (name, shard) in enumerate(shards.items()):
        safetensors.torch.save_file({name: torch.full([4], float(number))}, f"model/{shard}")
    index = {"metadata": {"total_size": 32}, "weight_map": shards}
    Path("model/model.safetensors.index.json").write_text(json.dumps(index, indent=2))
    return "model/model.safetensors.index.json"


def test_a_sharded_checkpoint_is_read_through_its_index(cli):
    index = save_shards()
    assert read_through(cli, f"{index}:norm.weight").tolist() == [1] * 4
    assert 'mean "norm.weight"' in cli.refuses(f"plan RmsNorm x={index}:norm.weigh")
    Path("model/model-1.safetensors").unlink()
    assert "model-1.safetensors" in cli.refuses(f"plan RmsNorm x={index}:a")
    Path("config.json").write_text('{"hidden_size": 4}')
    assert "no weight_map" in cli.refuses("plan RmsNorm x=config.json")


@pytest.mark.parametrize("words", ["x=m.safetensors:gamma", "x=m.npy", "--inputs m.safetensors"])
def test_a_git_lfs_pointer_is_named(cli, words):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 269060552\n"
    for name in "m.safetensors", "m.npy":
        Path(name).write_text(pointer)
    assert "Git LFS" in cli.refuses(f"plan RmsNorm {words}")


def test_an_output_file_that_is_an_input_keeps_all_else(cli):
    tensors = {
        "gamma": torch.arange(3.0).bfloat16(),
        "foreign": torch.ones(2, dtype=torch.complex64),
        "odd": torch.ones(3, dtype=torch.int8),
    }
    safetensors.torch.save_file(tensors, "m.safetensors", {"format": "pt", "note": 'é"'})
    os.symlink("m.safetensors", "link.safetensors")
    for out in "m.safetensors", "link.safetensors":
        cli(f"run Cast x=m.safetensors:gamma dtype=float32 -o {out}")
    with safetensors.safe_open("m.safetensors", "pt") as file:
        assert file.metadata() == {"format": "pt", "note": 'é"'}
    wanted = {**tensors, "y": torch.arange(3.0)}
    torch.testing.assert_close(safetensors.torch.load_file("m.safetensors"), wanted, rtol=0, atol=0)

    cli(f"run Cast x={save_shards()}:a dtype=float16 -o model/model-2.safetensors")
    assert set(safetensors.torch.load_file("model/model-2.safetensors")) == {"norm.weight", "y"}
    Path("a.bin").write_bytes(bytes(16))
    assert "would be lost" in cli.refuses("run Cast x=a.bin:f16:2 x.offset=4 dtype=f32 -o a.bin")
    assert Path("a.bin").read_bytes() == bytes(16)
