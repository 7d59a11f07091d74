"""What goes in and comes out: kinds of array, `out`, errors and threads."""

import gc
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
from oracle import bfloat16

import normfuse


def ones(*shape, dtype=np.float16):
    return np.ones(shape, dtype)


def python(code):
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=120
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()


class Foreign:
    """An array of a library that has only DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class WithNamespace(Foreign):
    def __array_namespace__(self):
        return WithNamespace

    @staticmethod
    def from_dlpack(exported):
        return WithNamespace(np.from_dlpack(exported))


def test_results_have_names():
    result = normfuse.add_rms_norm_cast(ones(2, 8), 3 * ones(2, 8), ones(8), 0)
    assert result._fields == ("y1", "y2", "rstd", "x")
    assert (result.y1.tolist(), result.rstd.tolist()) == ([[1] * 8] * 2, [[0.25]] * 2)
    assert all(array.flags.writeable and array.flags.c_contiguous for array in result)


def test_out_is_written_and_returned_and_may_be_partial():
    y, x = ones(2, 8), ones(2, 8)
    result = normfuse.add_rms_norm(ones(2, 8), ones(2, 8), 5 * ones(8), out=(y, None, x))
    assert result.y is y
    assert result.x is x
    assert (y[0, 0], result.rstd.shape, x[0, 0]) == (5, (2, 1), 2)
    whole = np.zeros(8, np.int8)
    assert normfuse.cast(ones(8), "int8", out=whole) is whole
    assert whole.sum() == 8


def test_in_place():
    x1, x2, rstd = ones(2, 8), ones(2, 8), ones(2, 1, dtype=np.float32)
    assert normfuse.add_rms_norm_(x1, x2, 5 * ones(8), 0, out=rstd).rstd is rstd
    assert (x1[1, 7], rstd[1, 0], x2[1, 7]) == (5, 0.5, 2)


def test_q_is_normalised_inside_qkv():
    qkv = 4 * ones(5, 3, 8)
    normfuse.rms_norm(qkv[:, 0], out=(qkv[:, 0], None))
    assert qkv.mean(axis=(0, 2)).tolist() == [1, 4, 4]


def test_empty_scalar_read_only_and_broadcast_arrays():
    assert normfuse.rms_norm(ones(0, 8)).y.shape == (0, 8)
    assert normfuse.cast(np.array(2.5), np.int64).tolist() == 2
    assert (
        normfuse.rms_norm(np.broadcast_to(np.float32(3), (2, 4)), epsilon=0).y.tolist()
        == [[1] * 4] * 2
    )
    assert normfuse.cast(np.array([7], np.longlong), bool).tolist() == [True]


def test_numpy_scalars_serve_as_attributes():
    rstd = normfuse.rms_norm(0 * ones(2, 4), epsilon=np.float32(4), axes=np.int64(2)).rstd
    assert rstd.tolist() == [[0.5]]


@pytest.mark.parametrize("dtype", ["bfloat16", bfloat16, bfloat16.type])
def test_a_dtype_is_a_name_or_numpys(dtype):
    assert normfuse.cast(np.float32([1 + 3 / 512]), dtype).astype(float).tolist() == [1.0078125]


def test_a_result_owns_its_memory_and_keeps_no_input():
    x = ones(1024, 4096)
    alive = weakref.ref(x)
    row = normfuse.rms_norm(x).y[5]
    del x
    gc.collect()
    assert alive() is None
    assert row.sum() == 4096
    assert row.base.ctypes.data % (2 << 20) == 0


def test_dlpack_arrays_come_back_as_their_own_kind_or_numpys():
    x = 2 * ones(3, 8)[:, ::2]
    result = normfuse.rms_norm(WithNamespace(x), Foreign(3 * ones(4)))
    assert type(result.y) is WithNamespace
    assert result.y.array.tolist() == [[3] * 4] * 3
    assert type(normfuse.cast(Foreign(x), "bfloat16")) is np.ndarray
    out = Foreign(ones(3, 4, dtype=np.int8))
    assert normfuse.cast(Foreign(x), "int8", out=out).array.sum() == 24


class OnAGpu(Foreign):
    def __dlpack_device__(self):
        return (2, 0)


class WithOldCapsules(Foreign):
    """As JAX, whose arrays are immutable."""

    def __dlpack__(self, **options):
        return self.array.__dlpack__()


class FromBeforeVersions(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class Copying(Foreign):
    def __dlpack__(self, **options):
        return self.array.__dlpack__(**{**options, "copy": True})


@pytest.mark.parametrize("kind", [WithOldCapsules, FromBeforeVersions, Copying])
def test_what_may_not_be_written_through_dlpack_is_only_read(kind):
    assert normfuse.cast(kind(ones(4)), "int8").tolist() == [1] * 4
    out = kind(np.zeros(4, np.int8))
    with pytest.raises(ValueError, match="must be writable"):
        normfuse.cast(ones(4), "int8", out=out)
    assert not out.array.any()


class Narrowing(Foreign):
    def __array_namespace__(self):
        return Narrowing

    @staticmethod
    def from_dlpack(exported):
        array = np.from_dlpack(exported)
        return Narrowing(array.astype(f"{array.dtype.kind}4"))


@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_a_library_that_would_narrow_a_result_is_an_error(dtype):
    with pytest.raises(TypeError, match=f"{dtype}, which .*Narrowing would narrow"):
        normfuse.cast(Narrowing(np.float32([2**40, 5])), dtype)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({"gamma": ones(4)}, ValueError, r"gamma has shape \[4\], but x \[2, 8\] ends in \[8\]"),
        ({"x": ones(2, 8, dtype=np.float64)}, TypeError, "x has dtype float64"),
        ({"x": ones(2, 8, dtype=np.uint16)}, TypeError, "x has dtype uint16"),
        ({"x": ones(2, 8, dtype="V2")}, TypeError, "x has dtype"),
        ({"x": [1.0, 2.0]}, TypeError, "x has type list"),
        ({"x": None}, TypeError, "is required"),
        ({"x": ones(2, 8, dtype=">f2")}, ValueError, "byte-swapped"),
        ({"x": np.ma.masked_array(ones(2, 8))}, TypeError, "without a mask"),
        ({"x": ones(*[1] * 9)}, ValueError, "rank 9"),
        ({"x": np.zeros((2, 8), "f2,u1")["f0"]}, ValueError, "stride of 3 bytes"),
        ({"x": np.zeros(33, np.uint8)[1:].view(np.float16).reshape(2, 8)}, ValueError, "aligned"),
        ({"x": OnAGpu(ones(2, 8))}, ValueError, "must be on the CPU"),
        ({"epsilon": -1}, ValueError, "at least 0"),
        ({"epsilon": None}, TypeError, "epsilon has type NoneType"),
        ({"axes": 1.5}, TypeError, "axes has type float, but must be int"),
        ({"rounding": 3}, TypeError, "must be str"),
        ({"axes": 2**70}, ValueError, "64 bits"),
        ({"axes": 2}, ValueError, "agree with axes"),
        ({"rounding": "Llama"}, ValueError, "unfused, llama or once"),
        ({"rstd": read_only(ones(2, 1, dtype=np.float32))}, ValueError, "rstd is read-only"),
        ({"rstd": Foreign(read_only(ones(2, 1, dtype=np.float32)))}, ValueError, "read-only"),
        ({"rstd": ones(2, dtype=np.float32)}, ValueError, "rstd has shape"),
        ({"rstd": ones(2, 1)}, TypeError, "rstd has dtype"),
    ],
)
def test_bad_arguments_write_nothing(arguments, error, text):
    y = np.zeros((2, 8), np.float16)
    arguments = {"x": ones(2, 8), "gamma": ones(8), **arguments}
    out = (y, arguments.pop("rstd", None))
    with pytest.raises(error, match=text):
        normfuse.rms_norm(**arguments, out=out)
    assert not y.any()


def test_other_errors():
    x = ones(2, 8)
    with pytest.raises(TypeError, match="for each of y and rstd"):
        normfuse.rms_norm(x, out=x)
    with pytest.raises(ValueError, match="overlaps"):
        normfuse.add_rms_norm_(x, x, ones(8))
    with pytest.raises(ValueError, match="src is 'CHW', but must be ND, NCHW"):
        normfuse.trans_data(x, "CHW", "NHWC")
    with pytest.raises(ValueError, match='dtype is ">f4"'):
        normfuse.cast(x, np.dtype(">f4"))
    with pytest.raises(TypeError, match="dtype is None"):
        normfuse.cast(x, None)
    with pytest.raises(MemoryError):
        normfuse.cast(np.broadcast_to(x[0, 0], (2**30, 2**28)), "float32")


def test_threads_and_targets():
    default = normfuse.get_num_threads()
    normfuse.set_num_threads(3)
    assert normfuse.get_num_threads() == 3
    normfuse.set_num_threads(0)
    assert normfuse.get_num_threads() == default
    with pytest.raises(ValueError, match="1 to 1024"):
        normfuse.set_num_threads(-1)
    assert "scalar" in normfuse.targets()


def test_a_large_call_releases_the_gil():
    """With no switching on a timer, this thread can only run again if the other lets go."""
    x, has_seen, is_done = ones(512, 4096), threading.Event(), threading.Event()

    def work():
        for _ in range(2000):
            if not has_seen.is_set():
                normfuse.rms_norm(x)
        is_done.set()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    thread = threading.Thread(target=work)
    thread.start()
    ran_meanwhile = not is_done.is_set()
    has_seen.set()
    sys.setswitchinterval(interval)
    thread.join()
    assert ran_meanwhile


def test_threads_that_outnumber_the_cached_plans():
    failures = []

    def work(value):
        for rows in range(30, 70):
            y = normfuse.rms_norm(ones(rows, 1024), value * ones(1024), 0).y
            failures.extend(y[y != value])

    threads = [threading.Thread(target=work, args=(value,)) for value in range(1, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not failures


def test_numpy_is_all_that_is_imported():
    code = "import sys, numpy, normfuse; normfuse.rms_norm(numpy.ones(4, 'f'));"
    assert python(code + "print({'torch', 'ml_dtypes'} & set(sys.modules))") == "set()"
