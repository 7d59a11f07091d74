"""The C API through ctypes, with structs written out from the header as a binding would."""

import ctypes as c
import json
import random
from pathlib import Path

import numpy as np
import pytest

import normfuse

LIBRARY = Path(normfuse._core.__file__).parents[2] / "src/libnormfuse.so"
pytestmark = pytest.mark.skipif(not LIBRARY.exists(), reason="the package is not from a build")
FLOAT32, BATCH = 2, -1
TASK = c.CFUNCTYPE(None, c.c_void_p, c.c_int)
PARALLEL_FOR = c.CFUNCTYPE(None, c.c_void_p, c.c_int, TASK, c.c_void_p)


def struct(**fields):
    class Sized(c.Structure):
        _fields_ = (("struct_size", c.c_size_t), *fields.items())
        fields_after_size = fields

        def __init__(self, **values):
            super().__init__(**{"struct_size": c.sizeof(self), **values})

    return Sized


i32, i64, pointer = c.c_int32, c.c_int64, c.c_void_p
Desc = struct(dtype=i32, rank=i32, shape=i64 * 8, strides=i64 * 8, has_strides=i32, format=i32,
              device=i32, device_index=i32)  # fmt: skip
Attribute = struct(name=c.c_char_p, kind=i64, integer=i64, real=c.c_double, string=c.c_char_p,
                   list=pointer, count=c.c_size_t)  # fmt: skip
Options = struct(max_batch=i64, threads=i64)
Pool = struct(worker_count=i64, parallel_for=PARALLEL_FOR, user=pointer)
Context = struct(workspace=pointer, workspace_size=c.c_size_t, pool=c.POINTER(Pool), stream=pointer)


class CError(Exception):
    pass


def call(name, *arguments):
    library = c.CDLL(str(LIBRARY))
    library.normfuse_last_error.restype = c.c_char_p
    arguments = [i64(each) if isinstance(each, int) else each for each in arguments]
    if status := getattr(library, f"normfuse_{name}")(*arguments):
        raise CError(status, library.normfuse_last_error().decode(errors="replace"))


def listed(items):
    return (type(items[0]) * len(items))(*items) if items else None, len(items)


def desc(*shape, kind=Desc, **more):
    return kind(**{"dtype": FLOAT32, "rank": len(shape), "shape": shape, **more})


def create(op, inputs, outputs=(), attributes=(), options=None):
    plan = pointer()
    lists = (*listed(inputs), *listed(outputs), *listed(attributes))
    call("plan_create", op, *lists, options and c.byref(options), c.byref(plan))
    return plan


def addresses(*arrays):
    return listed([pointer(array.ctypes.data) for array in arrays])


def test_operators_are_listed_and_described():
    names, text = [], c.c_char_p(b"")
    while call("operator_name", len(names), c.byref(text)) or text.value:
        names.append(text.value.decode())
    assert names == normfuse._core.operators()
    call("operator_manifest", b"RmsNorm", c.byref(text))
    assert json.loads(text.value) == json.loads(normfuse._core.manifest("RmsNorm"))
    major, minor, patch = map(int, normfuse._core.version.split("."))
    assert c.CDLL(str(LIBRARY)).normfuse_version() == major * 10000 + minor * 100 + patch


def test_any_batch_on_the_callers_threads():
    epsilon = Attribute(name=b"epsilon", kind=2, real=0.5)
    plan = create(b"RmsNorm", [desc(BATCH, 4096)], [], [epsilon], Options(max_batch=100))
    count, rstd_desc = c.c_size_t(), Desc()
    call("plan_output_count", plan, c.byref(count))
    call("plan_output", plan, 1, c.byref(rstd_desc))
    assert (count.value, rstd_desc.dtype, rstd_desc.shape[: rstd_desc.rank]) == (2, 2, [BATCH, 1])
    tasks = []

    def backwards(user, count, task, state):
        for index in reversed(range(count)):
            tasks.append(user)
            task(state, index)

    pool = Pool(worker_count=3, parallel_for=PARALLEL_FOR(backwards), user=7)
    context = Context(pool=c.pointer(pool))
    for batch in (1, 77):
        x = np.random.default_rng(0).standard_normal((batch, 4096), np.float32)
        y, rstd = np.empty_like(x), np.empty(batch, np.float32)
        call("plan_run_batch", plan, batch, *addresses(x), *addresses(y, rstd), c.byref(context))
        wanted = x / np.sqrt((x.astype(float) ** 2).mean(1, keepdims=True) + 0.5)
        np.testing.assert_allclose(y, wanted, rtol=2**-20)
    assert tasks == [7] * 3
    c.CDLL(str(LIBRARY)).normfuse_plan_destroy(plan)


def test_structs_of_a_later_release_serve_until_they_use_what_is_new():
    later = struct(**Desc.fields_after_size, added=i64)
    plan = create(b"RmsNorm", [desc(2, 8, kind=later), desc(8, kind=later)])
    output = later(added=5)
    call("plan_output", plan, 0, c.byref(output))
    assert (output.shape[:2], output.added) == ([2, 8], 0)
    with pytest.raises(CError, match=r"11, 'inputs\[1\] sets a member that only a later"):
        create(b"RmsNorm", [desc(2, 8, kind=later), desc(8, kind=later, added=1)])


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ((None, [desc(8)]), "2, 'op is null"),
        ((b"Nothing", [desc(8)]), "10, 'there is no operator"),
        ((b"RmsNorm", [desc(8, struct_size=0)]), r"inputs\[0\]: struct_size is 0"),
        ((b"RmsNorm", [desc(8), desc(8, struct_size=0)]), r"inputs\[1\]: struct_size is 0"),
        ((b"RmsNorm", [desc(8, dtype=258)]), "3, .*dtype is 258"),
        ((b"RmsNorm", [desc(2, 8, rank=1)]), "4, .*shape has more lengths"),
        ((b"RmsNorm", [desc(8, strides=(2,))]), "5, .*has_strides"),
        ((b"RmsNorm", [desc(2, 8), desc(4)]), r"4, 'RmsNorm: gamma has shape \[4\]"),
        ((b"RmsNorm", [desc(8)], [], [Attribute(name=b"epsilon", kind=2, integer=1)]), "its kind"),
        ((b"RmsNorm", [desc(8)], [], [Attribute(name=b"rounding", kind=4)]), "string is null"),
        ((b"RmsNorm", [desc(8)], [], [], Options(threads=2**32)), "threads is 4294967296"),
    ],
)
def test_bad_arguments(arguments, text):
    with pytest.raises(CError, match=text):
        create(*arguments)


def test_bad_runs_write_nothing():
    plan = create(b"RmsNorm", [desc(8)])
    x, y, rstd = np.ones(8, "f"), np.zeros(8, "f"), np.zeros(1, "f")
    good = [plan, *addresses(x), *addresses(y, rstd), None]
    contexts = [Context(struct_size=3), Context(stream=1), Context(pool=c.pointer(Pool()))]
    changes = [(0, None), (1, None), (2, 0), (2, 2**40), (3, None), (4, 1)]
    for place, value in changes + [(5, c.byref(context)) for context in contexts]:
        with pytest.raises(CError):
            call("plan_run", *good[:place], value, *good[place + 1 :])
    assert not y.any()
    call("plan_run", *good)
    assert y.all()


def test_garbage_is_refused_or_planned():
    choose = random.Random(1).choice
    numbers = [0, 1, 2, 3, 4, 8, 12, 13, 255, 256, -1, -2, 2**31 - 1, -(2**31), 2**62, -(2**63)]
    planned = 0
    for _ in range(5000):
        inputs = [desc(choose([3, BATCH]), 8), desc(8)]
        options = Options(max_batch=5 * (inputs[0].shape[0] == BATCH))
        attribute = Attribute(name=b"axes", kind=1, integer=1)
        for _ in range(choose([1, 1, 2, 4])):
            target = choose([*inputs, options, attribute])
            name, kind = choose(target._fields_[1:])
            if kind is i64 * 8:
                getattr(target, name)[choose([0, 1, 2, 7])] = choose(numbers)
            elif kind in (i32, i64, c.c_size_t, c.c_double):
                setattr(target, name, choose(numbers))
        op = choose([b"RmsNorm", b"LayerNorm"])
        try:
            c.CDLL(str(LIBRARY)).normfuse_plan_destroy(create(op, inputs, [], [attribute], options))
            planned += 1
        except CError as error:
            status, message = error.args
            assert 1 <= status <= 11, message
    assert 250 < planned < 2500
