"""The functions on tensors: gradients, tracing, and what the dispatcher must see."""

import contextlib
import multiprocessing
import threading

import pytest
import torch
import torch.nn.functional as F
from test_arrays import python
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode

import normfuse
import normfuse.torch
from normfuse import SKIP


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    torch.compiler.reset()


def leaves(*shapes, dtype=torch.float32):
    return [torch.randn(shape).to(dtype).requires_grad_() for shape in shapes]


def plain_rms(x, gamma, offset=0):
    return F.rms_norm(x, gamma.shape, gamma + offset, 1e-6)


def plain_add_layer_norm(x1, x2, gamma, beta, bias):
    return F.layer_norm(x1 + x2 + bias, gamma.shape, gamma, beta), x1 + x2 + bias


def plain_rope(x, cos, sin):
    first, second = x[..., 0::2], x[..., 1::2]
    return (torch.cat([first, second], -1) * cos + torch.cat([-second, first], -1) * sin,)


def in_place_inside_qkv(x, gamma):
    qkv = x * 1
    normfuse.rms_norm(qkv[0], gamma, out=(qkv[0], None))
    return (qkv,)


def plain_blocks(x):
    return (F.pad(x, (0, 1)).reshape(2, 3, 4, 2, 3).permute(0, 3, 1, 2, 4),)


X, ROW = (3, 5, 24), (24,)
# Ours and PyTorch's, each giving the differentiable outputs, and the inputs' shapes.
CASES = {
    "rms_norm": (
        lambda x, g: normfuse.rms_norm(x, g, gamma_offset=1)[:1],
        lambda x, g: (plain_rms(x, g, 1),),
        [X, (5, 24)],
    ),
    "rms_norm_in_place": (
        in_place_inside_qkv,
        lambda x, g: (torch.cat([plain_rms(x[:1], g), x[1:]]),),
        [X, ROW],
    ),
    "rms_norm_bare": (
        lambda x: normfuse.rms_norm(x, axes=2)[:1],
        lambda x: (F.rms_norm(x, (5, 24), eps=1e-6),),
        [X],
    ),
    "add_rms_norm": (
        lambda *a: normfuse.add_rms_norm(*a)[::2],
        lambda a, b, g: (plain_rms(a + b, g), a + b),
        [X, X, ROW],
    ),
    "add_rms_norm_": (
        lambda a, b, g: normfuse.add_rms_norm_(a * 1, b * 1, g)[::2],
        lambda a, b, g: (plain_rms(a + b, g), a + b),
        [X, X, ROW],
    ),
    "layer_norm": (
        lambda *a: normfuse.layer_norm(*a)[:1],
        lambda x, g, b: (F.layer_norm(x, ROW, g, b),),
        [X, ROW, ROW],
    ),
    "layer_norm_beta": (
        lambda x, b: normfuse.layer_norm(x, beta=b)[:1],
        lambda x, b: (F.layer_norm(x, b.shape) + b,),
        [X, (5, 24)],
    ),
    "add_layer_norm": (
        lambda *a: normfuse.add_layer_norm(*a[:4], bias=a[4])[::3],
        plain_add_layer_norm,
        [X, X, ROW, ROW, ROW],
    ),
    "add_layer_norm_whole": (
        lambda *a: normfuse.add_layer_norm(*a[:4], bias=a[4])[::3],
        plain_add_layer_norm,
        [X, X, ROW, ROW, X],
    ),
    "cast": (lambda x: (normfuse.cast(x, torch.float64),), lambda x: (x,), [X]),
    "trans_data": (
        lambda x: (normfuse.trans_data(x, "NHWC", "NC1HWC0", c0=3),),
        plain_blocks,
        [(2, 3, 4, 5)],
    ),
    "trans_data_back": (
        lambda x: (normfuse.trans_data(x, "NC1HWC0", "NCHW", channels=3),),
        lambda x: (x[:, 0, ..., :3].permute(0, 3, 1, 2),),
        [(2, 1, 3, 5, 4)],
    ),
    "rope": (
        lambda *a: (normfuse.interleave_rope(*a),),
        plain_rope,
        [(2, 3, 4, 8), (2, 1, 4, 8), (2, 1, 4, 8)],
    ),
}


def check_gradients(ours, plain, inputs, tolerance):
    exact_inputs = [tensor.detach().double().requires_grad_() for tensor in inputs]
    outputs, exact_outputs = ours(*inputs), plain(*exact_inputs)
    for used in [range(len(outputs)), *([i] for i in range(len(outputs)))]:
        seeds = [torch.randn_like(outputs[i]) for i in used]
        copies = [seed.clone() for seed in seeds]
        options = {"retain_graph": True, "materialize_grads": True}
        got = torch.autograd.grad([outputs[i] for i in used], inputs, seeds, **options)
        wanted = torch.autograd.grad(
            [exact_outputs[i] for i in used], exact_inputs, seeds, **options
        )
        for a, b in zip([*outputs, *got], [*exact_outputs, *wanted], strict=True):
            assert a.shape == b.shape
            assert (a - b).norm() <= tolerance * b.norm()
        assert all(map(torch.equal, seeds, copies))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2**-20), (torch.bfloat16, 2**-7)])
@pytest.mark.parametrize(
    "mode", [contextlib.nullcontext(), torch.device("cpu")], ids=["direct", "dispatched"]
)
def test_gradients(case, dtype, tolerance, mode):
    ours, plain, shapes = CASES[case]
    with mode:
        check_gradients(ours, plain, leaves(*shapes, dtype=dtype), tolerance)


def test_gradients_through_each_output_of_add_rms_norm_cast():
    def ours(*inputs):
        y1, y2, rstd, x = normfuse.add_rms_norm_cast(*inputs)
        assert not rstd.requires_grad
        return y1, y2, x

    def plain(x1, x2, gamma):
        return plain_rms(x1 + x2, gamma), plain_rms(x1 + x2, gamma), x1 + x2

    check_gradients(ours, plain, [*leaves(X, X, dtype=torch.float16), *leaves(ROW)], 2**-10)


@pytest.mark.parametrize("case", CASES)
def test_compiles_whole_with_dynamic_shapes(case):
    ours, _, shapes = CASES[case]
    inputs = leaves(*shapes)
    results = []
    for function in ours, torch.compile(ours, fullgraph=True, dynamic=True, backend="aot_eager"):
        outputs = function(*inputs)
        results.append(
            [*outputs, *torch.autograd.grad(sum(y.square().sum() for y in outputs), inputs)]
        )
    torch.testing.assert_close(*results)


def test_inductor_compiles_once_for_any_batch_on_first_use():
    code = """
import torch, normfuse
torch._dynamo.config.error_on_recompile = True
def block(x1, x2, gamma):
    result = normfuse.add_rms_norm_cast(x1, x2, gamma, rounding="llama")
    return result.y1, result.x
compiled = torch.compile(block, fullgraph=True, dynamic=True)
for rows in 3, 9:
    inputs = [torch.randn(shape).bfloat16() for shape in [(rows, 64), (rows, 64), 64]]
    print(all(map(torch.equal, compiled(*inputs), block(*inputs))))
"""
    assert python(code).split() == ["True", "True"]


def opcheck_arguments(name):
    x, other, gamma, beta = leaves(X, X, ROW, ROW, dtype=torch.bfloat16)
    statistic = torch.rand(3, 5, 1)
    plain, row = x.detach(), gamma.detach()
    return {
        "add_rms_norm_cast": (x, other, gamma, 1e-6, "once", 0.0),
        "add_rms_norm": (x, *leaves(X, X[1:]), 1e-6, "llama", 1.0, 1, torch.float16),
        "rms_norm": (x.transpose(0, 1).detach().requires_grad_(), None, 2, 1e-6, "unfused", 0.0),
        "gated_rms_norm": (x, other, None, 1, 1e-6, "before", "gelu", "llama", torch.float32),
        "gated_rms_norm_grad": (plain, plain, plain, statistic, plain[0], 1, "after", "silu"),
        "gated_activation": (x, other, "gelu", "once"),
        "gated_activation_grad": (plain, plain, plain, "sigmoid"),
        "rope": (x, gamma, beta, None, "once", "pairs"),
        "rope_grad": (plain, plain[..., :4], plain[..., :4], 8, "half"),
        "rms_norm_rope": (x, gamma, plain, plain, None, 1e-6, "llama", 1.0, "once", "half"),
        "layer_norm": (x, gamma, beta, None, 1e-5),
        "add_layer_norm": (x, other, gamma, beta, None, 1e-5, "unfused"),
        "rms_norm_grad": (plain, plain, statistic, None, plain, None, 0.0),
        "layer_norm_grad": (plain, plain, statistic, statistic, gamma.detach(), None, None),
        "cast": (x, torch.float16, "odd", True),
        "quantize": (plain, row, None, None, 2, torch.int8),
        "rms_norm_quant": (
            plain,
            row,
            row,
            None,
            row,
            row,
            None,
            None,
            1e-6,
            "once",
            0.0,
            torch.int8,
        ),
        "add_rms_norm_quant": (plain, plain, row, *[None] * 6, 1e-6, "llama", 1.0, torch.int8),
        "layer_norm_quant": (plain, *[None] * 5, 2, 2, 1e-5, "unfused", 0.0, torch.int8),
        "gated_activation_quant": (plain, plain, *[None] * 4, "silu", "once", torch.int8),
        "trans_data": (*leaves((2, 19, 3, 4)), None, None, "NCHW", "NC1HWC0"),
        "interleave_rope": tuple(leaves((2, 3, 4, 8), (2, 1, 1, 8), (2, 1, 1, 8))),
    }[name]


@pytest.mark.parametrize("name", [op.function for op in normfuse._operators.OPERATORS.values()])
def test_opcheck(name):
    results = torch.library.opcheck(
        getattr(torch.ops.normfuse, name).default, opcheck_arguments(name)
    )
    assert set(results.values()) == {"SUCCESS"}


RELEASED_SCHEMAS = [
    "add_rms_norm_cast(Tensor x1, Tensor x2, Tensor gamma, float epsilon, str rounding,"
    " float gamma_offset) -> (Tensor, Tensor, Tensor, Tensor)",
    "add_rms_norm(Tensor x1, Tensor x2, Tensor gamma, float epsilon, str rounding,"
    " float gamma_offset) -> (Tensor, Tensor, Tensor)",
    "rms_norm(Tensor x, Tensor? gamma, int? axes, float epsilon, str rounding, float gamma_offset)"
    " -> (Tensor, Tensor)",
    "layer_norm(Tensor x, Tensor? gamma, Tensor? beta, int? axes, float epsilon)"
    " -> (Tensor, Tensor, Tensor)",
    "add_layer_norm(Tensor x1, Tensor x2, Tensor gamma, Tensor beta, Tensor? bias, float epsilon,"
    " str rounding) -> (Tensor, Tensor, Tensor, Tensor)",
    "rms_norm_grad(Tensor dy, Tensor x, Tensor rstd, Tensor? gamma, Tensor? dresidual, int? axes,"
    " float gamma_offset) -> (Tensor, Tensor)",
    "layer_norm_grad(Tensor dy, Tensor x, Tensor mean, Tensor rstd, Tensor? gamma,"
    " Tensor? dresidual, int? axes) -> (Tensor, Tensor, Tensor)",
    "cast(Tensor x, ScalarType dtype, str mode, bool saturate) -> Tensor",
    "trans_data(Tensor x, SymInt? channels, SymInt? c0, str src, str format) -> Tensor",
    "interleave_rope(Tensor x, Tensor cos, Tensor sin) -> Tensor",
]


@pytest.mark.parametrize("text", RELEASED_SCHEMAS, ids=lambda text: text.partition("(")[0])
def test_a_released_schema_only_gains_defaults(text):
    """Exported programs hold calls in these forms."""
    released = torch._C.parse_schema(f"normfuse::{text}")
    now = getattr(torch.ops.normfuse, text.partition("(")[0]).default._schema
    assert now.is_backward_compatible_with(released)


@pytest.mark.parametrize("needs_grad", [False, True])
@pytest.mark.parametrize("compiled", [False, True])
def test_skipped_outputs(needs_grad, compiled):
    def function(*inputs, out=(None, SKIP, SKIP, SKIP)):
        return normfuse.add_rms_norm_cast(*inputs, out=out)

    inputs = [x.requires_grad_(needs_grad) for x in leaves(X, X, ROW, dtype=torch.bfloat16)]
    wanted = function(*inputs, out=None).y1
    if compiled:
        function = torch.compile(function, fullgraph=True, backend="aot_eager")
    y1, *others = function(*inputs)
    assert others == [None] * 3
    assert torch.equal(y1, wanted)
    if needs_grad:
        gradients = [torch.autograd.grad(y.square().sum(), inputs) for y in (y1, wanted)]
        assert all(map(torch.equal, *gradients))
    with pytest.raises(TypeError, match="y is skipped, but is required"):
        normfuse.rms_norm(inputs[0], out=(SKIP, None))


def test_backward_computes_only_the_gradients_that_are_needed():
    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            results = function(*args, **(kwargs or {}))
            if "layer_norm_grad" in str(function):
                self.computed = [result is not None for result in results]
            return results

    x, beta = leaves(X, ROW)
    y = normfuse.layer_norm(x, torch.ones(ROW), beta).y
    with Recorder() as recorder:
        y.sum().backward()
    assert recorder.computed == [True, False, True]


def test_tensors_have_numpys_bits_and_ordinary_storage():
    x = torch.randn(7, 3, 40).half()[:, 1]
    y = normfuse.layer_norm(x).y
    assert y.untyped_storage().resizable()
    assert y.numpy().tobytes() == normfuse.layer_norm(x.numpy()).y.tobytes()


def test_a_negated_view_is_read_as_negated():
    x = torch.complex(torch.ones(4), torch.ones(4)).conj().imag
    assert normfuse.cast(x, "int8").tolist() == [-1] * 4


def test_writes_bump_the_version():
    (weight,) = leaves(ROW)
    x1, x2 = torch.randn(X), torch.randn(X)
    loss = (x2 * weight).sum()
    normfuse.add_rms_norm_(x1, x2, torch.ones(ROW))
    assert (x1._version, x2._version) == (1, 1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_out_keeps_the_gradient():
    (x,) = leaves(X)
    y = torch.empty(X)
    assert normfuse.rms_norm(x, out=(y, None)).y is y
    assert torch.equal(
        *(torch.autograd.grad(z[0].sum(), x)[0] for z in (y, normfuse.rms_norm(x).y))
    )


def test_an_out_that_autograd_refuses_is_refused_before_any_write():
    (gamma,) = leaves(ROW)
    with torch.inference_mode():
        from_inference = torch.ones(X)
    for x2 in from_inference, (leaves(X)[0].repeat(2, 1, 1)).chunk(2)[0]:
        x1 = torch.zeros(X)
        with pytest.raises(ValueError, match="cannot"):
            normfuse.add_rms_norm_(x1, x2, gamma)
        assert not x1.any()


def test_gradients_that_do_not_exist_are_errors():
    (x,) = leaves(X)
    (dx,) = torch.autograd.grad(normfuse.rms_norm(x).y.sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="second-order"):
        dx.sum().backward()
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        normfuse.rms_norm(forward_ad.make_dual(x.detach(), x.detach()))
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(lambda v: normfuse.rms_norm(v).y, (x.detach(),), (x.detach(),))


@pytest.mark.parametrize("needs_grad", [False, True])
@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({"gamma": torch.ones(4)}, ValueError, r"ends in \[24\]"),
        ({"gamma": torch.ones(ROW).double()}, TypeError, "gamma has dtype float64"),
        ({"gamma": torch.ones(ROW).cfloat()}, TypeError, "gamma has dtype torch.complex64"),
        ({"gamma": torch.ones(ROW).numpy()}, TypeError, "gamma has type ndarray"),
        ({"gamma": torch.ones(ROW, device="meta")}, ValueError, "gamma is on meta"),
        ({"gamma": torch.ones(ROW).to_sparse()}, TypeError, "dense tensor"),
        ({"epsilon": torch.tensor(1e-6)}, TypeError, "epsilon has type"),
        ({"rounding": "nearest"}, ValueError, "must be unfused"),
        ({"rstd": torch.ones(3, 5, 2)}, ValueError, "rstd has shape"),
        ({"rstd": torch.ones(3, 5, 1).half()}, TypeError, "rstd has dtype"),
        ({"rstd": torch.ones(1).expand(3, 5, 1)}, ValueError, "rstd has"),
        ({"rstd": torch.ones(3, 5, 1, requires_grad=True)}, ValueError, "is a leaf"),
        ({"rstd": "a part of y"}, ValueError, "rstd overlaps"),
    ],
)
def test_bad_arguments_write_nothing(needs_grad, arguments, error, text):
    y, arguments = torch.zeros(X), dict(arguments)
    rstd = arguments.pop("rstd", None)
    out = (y, y[..., :1] if isinstance(rstd, str) else rstd)
    with pytest.raises(error, match=text):
        normfuse.rms_norm(torch.ones(X, requires_grad=needs_grad), **arguments, out=out)
    assert not y.any()
    assert y._version == 0


def test_autocast_takes_dtypes_as_given():
    with torch.autocast("cpu", torch.bfloat16):
        y = normfuse.rms_norm(
            torch.ones(2, 8).bfloat16(), torch.arange(1.0, 9, requires_grad=True)
        ).y
        assert normfuse.layer_norm(*leaves(X)).y.dtype == torch.float32
    assert (y.dtype, y.tolist()) == (torch.bfloat16, [list(range(1, 9))] * 2)


@pytest.mark.filterwarnings("ignore:.*jit", "ignore:.*performance drop", "ignore:.*the trace")
def test_modes_tracers_and_the_profiler_see_the_operator():
    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            self.last = str(function)
            return function(*args, **(kwargs or {}))

    def norm(x):
        return normfuse.rms_norm(x).y

    x, other = torch.randn(X), torch.randn(X)
    with Recorder() as recorder:
        norm(x)
    assert recorder.last == "normfuse.rms_norm.default"
    with torch.autograd.profiler.profile() as profile:
        norm(x)
    assert "normfuse::rms_norm" in [event.name for event in profile.function_events]
    assert torch.equal(make_fx(norm)(x)(other), norm(other))
    if hasattr(torch.jit, "trace"):
        assert torch.equal(torch.jit.trace(norm, x)(other), norm(other))
    assert torch.equal(torch.vmap(norm)(x), norm(x))


def test_the_dispatcher_is_skipped_where_that_is_safe(monkeypatch):
    monkeypatch.setattr(normfuse._torch.dispatch, "dispatch", None)
    weight = torch.nn.Parameter(torch.ones(ROW))
    for mode in torch.no_grad, torch.inference_mode:
        with mode():
            y = torch.zeros(X)
            normfuse.rms_norm(torch.ones(X), weight, 0, out=(y, None))
            assert y.min() == 1


def test_kernels_obey_torchs_thread_count():
    code = """
import os, sys
os.environ.update(NORMFUSE_VERBOSE="1", OMP_NUM_THREADS="2")
os.dup2(1, 2)
import torch, normfuse
x = torch.ones(512, 4096)
for count in 1, 3:
    torch.set_num_threads(count)
    x + x
    before = len(os.listdir("/proc/self/task"))
    normfuse.rms_norm(x)
    assert len(os.listdir("/proc/self/task")) == before
"""
    assert [word for word in python(code).split() if "threads=" in word] == [
        "threads=1",
        "threads=3",
    ]


class Normalised(torch.utils.data.Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        x = torch.ones(256, 4096)
        return (
            normfuse.rms_norm(x, epsilon=0).y[-1, -1]
            + normfuse.rms_norm(x.numpy(), epsilon=0).y[-1, -1]
        )


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_hang():
    x = torch.ones(256, 4096)
    Normalised()[0]
    loader = torch.utils.data.DataLoader(
        Normalised(), num_workers=1, timeout=60, multiprocessing_context="fork"
    )
    assert [batch.item() for batch in loader] == [2, 2]
    child = multiprocessing.get_context("fork").Process(
        target=normfuse.rms_norm, args=(x,), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_threads_share_the_operators():
    x = torch.randn(64, 1024)
    results = []
    threads = [
        threading.Thread(target=lambda: results.append(normfuse.rms_norm(x).y)) for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [torch.equal(y, normfuse.rms_norm(x).y) for y in results] == [True] * 4


@pytest.mark.parametrize("compiled", [False, True])
def test_large_outputs_are_ordinary_tensors(compiled):
    x = torch.randn(512, 2048, requires_grad=True)
    gamma = torch.randn(2048)

    def function(x):
        return normfuse.rms_norm(x, gamma).y.mul_(2)

    y = (torch.compile(function, backend="aot_eager") if compiled else function)(x)
    wanted = torch.nn.functional.rms_norm(x, [2048], gamma, 1e-6) * 2
    torch.testing.assert_close(y, wanted)
    gradients = [torch.autograd.grad(each, x, wanted)[0] for each in (y, wanted)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-5)
    assert y.untyped_storage().resize_(0).resize_(64).nbytes() == 64


@pytest.mark.parametrize(
    "hold",
    [
        lambda y: y[1:],
        lambda y: y.detach(),
        lambda y: y.numpy(),
        lambda y: y.untyped_storage(),
        lambda y: y.__dlpack__(),
        lambda y: y * torch.ones(1, requires_grad=True),
    ],
)
def test_large_outputs_reuse_memory_only_once_nothing_holds_it(hold):
    x = torch.ones(512, 2048)
    normfuse.release_memory()
    first = normfuse.cast(x, "int32").data_ptr()
    y = normfuse.cast(x, "float32")
    assert y.data_ptr() == first
    held = hold(y)
    del y
    assert normfuse.cast(x, "int32").data_ptr() != first
    assert normfuse.release_memory() == 4 << 20
    del held


def doubling_graph():
    graph = normfuse.Graph()
    graph.input("x", "float32", (1, 4))
    graph.node("y", "Add", "x", "x")
    graph.output("y")
    return graph.compile()


def test_a_graphs_outputs_can_be_resized():
    (y,) = doubling_graph().run([torch.ones(1, 4)])
    assert y.resize_(100)[:4].tolist() == [2] * 4


def test_an_inference_tensor_is_written_only_in_inference_mode():
    x = torch.ones(1, 4)
    with torch.inference_mode():
        out = torch.zeros(1, 4)
    calls = [
        lambda: normfuse.rms_norm(x, out=(out, None)),
        lambda: normfuse.add_rms_norm_(out, x.clone(), x[0]),
        lambda: doubling_graph().run([x], out=[out]),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="inference tensor"):
            call()
    assert not out.any()
    with torch.inference_mode():
        calls[2]()
    assert out.tolist() == [[2] * 4]
