"""Garbage, a memory cap, and the end of the interpreter."""

import random
import subprocess
import sys

import numpy as np
import oracle
import pytest

import normfuse

DTYPES = [*oracle.FLOAT_TYPES, "float64", "int32", "uint8", "bool", "complex64", ">f4", "O", "U1"]
JUNK = [None, -1, 0, 3, 2**63, 10**400, 0.5, 1e300, float("nan"), "", "once", "\ud800", b"x", True]
JUNK += [[], [1.0], {}, (None,), 1j, np.float32(0.25), np.int64(1), np.ones(2), ..., np.float16]


class Garbage(random.Random):
    def value(self, sound):
        return self.choice(JUNK) if self.random() < 0.08 else sound

    def array(self, shape, dtype):
        shape = list(shape)
        fault = self.randrange(40)
        if fault == 0:
            return self.choice(JUNK)
        if fault == 1:
            dtype = self.choice(DTYPES)
        if fault == 2:
            shape[self.randrange(len(shape))] = self.randrange(4)
        if fault == 3:
            shape = [self.randrange(3) for _ in range(self.randrange(11))]
        array = np.random.default_rng(self.getrandbits(32)).normal(size=shape).astype(dtype)
        if fault == 4:
            return np.flip(np.repeat(array, 2, axis=-1)[..., ::2])
        if fault == 5:
            return np.asfortranarray(array)
        if fault == 6:
            return np.broadcast_to(array[:1], shape)
        if fault == 7:
            return np.ndarray(shape, dtype, bytearray(b"\0" + array.tobytes()), offset=1)
        return array


def accepts(seed):
    garbage = Garbage(seed)
    dtype = garbage.choice(oracle.FLOAT_TYPES)
    shape = [garbage.randint(1, 3) for _ in range(garbage.randrange(3))] + [garbage.randint(1, 70)]
    x1, x2, y = (garbage.array(shape, dtype) for _ in range(3))
    gamma = garbage.array(shape[-1:], dtype)
    epsilon, rounding = garbage.value(0.125), garbage.value("unfused")
    out = garbage.value((y, None, None))
    before = y.tobytes() if isinstance(y, np.ndarray) else None
    try:
        result = normfuse.add_rms_norm(x1, x2, gamma, epsilon, rounding=rounding, out=out)
    except (TypeError, ValueError) as error:
        if "AddRmsNorm" not in str(error):
            raise
        assert before is None or y.tobytes() == before
        return False
    v = oracle.added(x1, x2)
    if v.size:
        of_sum = x1.dtype if x1.dtype == x2.dtype else np.dtype(np.float32)
        v = v if rounding == "once" else oracle.rounded(v, of_sum)
        exact, _ = oracle.rms_norm(v, oracle.wide(gamma), epsilon, of_sum, axes=gamma.ndim)
        oracle.assert_ulps(result.y, exact, 16 if of_sum == np.float32 else 1)
    return True


def test_garbage_ends_in_a_right_result_or_a_clean_error():
    accepted = 0
    for seed in range(10000):
        try:
            accepted += accepts(seed)
        except Exception as error:
            raise AssertionError(f"seed {seed}") from error
    assert 2000 < accepted < 8000


def run_python(code):
    program = "import numpy as np, normfuse\n" + code
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_memory_cap_is_a_memory_error():
    code = """
import resource
ones = lambda rows: np.broadcast_to(np.float32(1), (rows, 4096))
normfuse.rms_norm(ones(256))
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**26, resource.getrlimit(resource.RLIMIT_AS)[1]))
try:
    normfuse.rms_norm(ones(65536))
except MemoryError:
    print(normfuse.rms_norm(ones(256), epsilon=0).y.sum())
"""
    assert float(run_python(code)) == 256 * 4096


@pytest.mark.parametrize("call", ["normfuse.rms_norm(x)", "compiled.run({'x': x})"])
def test_the_interpreter_may_end_while_a_daemon_thread_is_in_a_call(call):
    code = f"""
import threading
normfuse.set_num_threads(1)
x = np.ones((16, 4096), np.float32)
graph = normfuse.Graph()
graph.input("x", "float32", x.shape)
graph.node("y", "RmsNorm", "x")
graph.output("y")
compiled = graph.compile()
has_run = threading.Event()
def work():
    while True:
        {call}
        has_run.set()
threading.Thread(target=work, daemon=True).start()
print(has_run.wait())
"""
    assert run_python(code) == "True\n"
