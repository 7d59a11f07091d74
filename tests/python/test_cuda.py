"""PyTorch's CUDA tensors. Most tests need a GPU, and scripts/gpu-check runs them."""

import copy
import os
import subprocess
import sys

import pytest
import torch
from torch.nn import functional

import normfuse
import normfuse.torch

needs_gpu = pytest.mark.skipif(
    not torch.cuda.is_available() or "cuda:0" not in normfuse.devices(), reason="needs a GPU"
)
# The tests of the layer also run on the CPU, so that a GPU's time is not spent on their own faults.
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
WIDTHS = [128, 4096, 4099, 100000]


def operands(cols, dtype=torch.bfloat16, rows=9):
    shapes = [(rows, cols), (rows, cols), (cols,)]
    return [torch.randn(shape, device="cuda").to(dtype) for shape in shapes]


def assert_equal(got, wanted):
    for a, b in zip(got, wanted, strict=True):
        assert a.device == b.device
        assert torch.equal(a, b)


def test_importing_and_the_cpu_do_not_start_cuda():
    program = """
import numpy, normfuse
assert normfuse.rms_norm(numpy.ones(4, "float32"), None, 0).y.sum() == 4
assert "libcuda.so" not in open("/proc/self/maps").read()
assert normfuse.devices()[0] == "cpu"
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@needs_gpu
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("cols", WIDTHS)
def test_the_main_job_agrees_with_pytorch(cols, dtype):
    x1, x2, gamma = operands(cols, dtype)
    y1, y2, rstd, x = normfuse.add_rms_norm_cast(x1, x2, gamma, 1e-5)
    assert_equal([x, y1], [x1 + x2, y2.float()])
    exact = x.double().pow(2).mean(-1, keepdim=True).add(1e-5).rsqrt()
    torch.testing.assert_close(rstd.double(), exact, rtol=2**-20, atol=0)
    torch.testing.assert_close(y2, (x * exact * gamma).to(dtype))
    assert_equal([y2, rstd], normfuse.rms_norm(x, gamma, 1e-5))
    normfuse.add_rms_norm_(x1, x2, gamma, 1e-5)
    assert_equal([x1, x2], [y2, x])


@needs_gpu
def test_views_modules_and_casts():
    qkv = torch.randn(7, 3, 4, 64, device="cuda")
    module = normfuse.torch.LayerNorm(64, device="cuda")
    for x in (qkv[:, 1], qkv.flatten()[1:65], qkv.view(64, -1).T):
        torch.testing.assert_close(module(x), functional.layer_norm(x, (64,)))
        assert_equal([normfuse.cast(x, torch.bfloat16)], [x.bfloat16()])
    assert normfuse.rms_norm(qkv[:0]).y.shape == (0, 3, 4, 64)


@needs_gpu
@pytest.mark.parametrize("cols", WIDTHS)
def test_work_goes_on_the_current_stream(cols):
    x1, x2, gamma = operands(cols)
    wanted = normfuse.add_rms_norm_cast(x1, x2, gamma)
    late = torch.zeros_like(x1)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        late.copy_(x1)
        got = normfuse.add_rms_norm_cast(late, x2, gamma)
    torch.cuda.synchronize()
    assert_equal(got, wanted)


@needs_gpu
@pytest.mark.parametrize("cols", WIDTHS)
def test_a_captured_chain_is_replayed_with_new_inputs(cols):
    def chain(x1, x2, gamma, wait):
        for _ in range(20):
            x1, _, x2 = normfuse.add_rms_norm(x1, x2, gamma)
            wait()
        return x1, x2

    inputs = operands(cols, rows=200)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = chain(*inputs, lambda: None)
    for tensor in inputs:
        tensor.uniform_(-1, 1)
    graph.replay()
    assert_equal(got, chain(*inputs, torch.cuda.synchronize))


@needs_gpu
def test_the_very_first_call_can_be_captured():
    program = """
import torch, normfuse
x = torch.ones(2, 40000, device="cuda")
with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
    y = normfuse.rms_norm(x, None, 0).y
graph.replay()
assert torch.equal(x, y)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@needs_gpu
def test_it_compiles():
    inputs = operands(4096)
    compiled = torch.compile(normfuse.add_rms_norm_cast, fullgraph=True)
    assert_equal(compiled(*inputs), normfuse.add_rms_norm_cast(*inputs))


@needs_gpu
@pytest.mark.parametrize("requires_grad", [False, True])
def test_nothing_crosses_devices_silently(requires_grad):
    x, _, gamma = operands(64)
    x.requires_grad_(requires_grad)
    with pytest.raises(ValueError, match="gamma is on cpu:0, but must be on cuda:0"):
        normfuse.rms_norm(x, gamma.cpu())
    with pytest.raises(ValueError, match=r"y is on cpu.*, but must be on cuda:0"):
        normfuse.rms_norm(x, gamma, out=(x.detach().cpu(), None))
    with pytest.raises(ValueError, match="on a GPU must be among"):
        normfuse.cast(x, torch.int8)


def turned(x):
    return torch.cat((-x[..., x.shape[-1] // 2 :], x[..., : x.shape[-1] // 2]), -1)


def rms(x, w):
    return functional.rms_norm(x, w.shape, w, 1e-6)


# Each takes two activations and weights: ours, and then PyTorch's.
LAYER = {
    "RmsNorm": (lambda a, b, w: normfuse.add_rms_norm(a, b, w).y, lambda a, b, w: rms(a + b, w)),
    "LayerNorm": (
        lambda a, b, w: normfuse.layer_norm(a, w, w).y * b,
        lambda a, b, w: functional.layer_norm(a, w.shape, w, w) * b,
    ),
    "GatedActivation": (
        lambda a, b, w: normfuse.gated_activation(a, b) * w,
        lambda a, b, w: functional.silu(a) * b * w,
    ),
    "GatedRmsNorm": (
        lambda a, b, w: normfuse.gated_rms_norm(a, b, w).y,
        lambda a, b, w: rms(a, w) * functional.silu(b),
    ),
    "RmsNormRope": (
        lambda a, b, w: normfuse.rms_norm_rope(a, w, b.detach(), b.detach()).y + b,
        lambda a, b, w: (rms(a, w) + turned(rms(a, w))) * b.detach() + b,
    ),
}


def leaves_on(device, cols=136, rows=40):
    shapes = [(rows, cols), (rows, cols), (cols,)]
    return [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]


def with_gradients(function, leaves):
    y = function(*leaves)
    return y.detach(), *torch.autograd.grad(y, leaves, leaves[0].detach().to(y.dtype).cos())


@devices
@pytest.mark.parametrize("op", LAYER)
@pytest.mark.parametrize("cols", [136, 4098])
def test_gradients_agree_with_pytorch_and_repeat(device, op, cols):
    ours, theirs = LAYER[op]
    leaves = leaves_on(device, cols)
    got = with_gradients(ours, leaves)
    wanted = with_gradients(theirs, [each.detach().double().requires_grad_() for each in leaves])
    torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-4, check_dtype=False)
    assert_equal(got, with_gradients(ours, leaves))


def whole_layer(a, b, w):
    return sum(ours(a, b, w) for ours, _ in LAYER.values())


@devices
def test_a_training_step_compiles(device):
    leaves = leaves_on(device)
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(whole_layer, fullgraph=True, backend=backend)
    torch.testing.assert_close(
        with_gradients(compiled, leaves), with_gradients(whole_layer, leaves), rtol=1e-4, atol=1e-4
    )


@needs_gpu
def test_a_training_step_is_captured_and_replayed():
    leaves = leaves_on("cuda")
    with torch.cuda.stream(side := torch.cuda.Stream()):
        with_gradients(whole_layer, leaves)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=side):
        got = with_gradients(whole_layer, leaves)
    for leaf in leaves:
        leaf.detach().uniform_(-1, 1)
    graph.replay()
    assert_equal(got, with_gradients(whole_layer, leaves))


@devices
@pytest.mark.parametrize("dtype", [torch.int8, torch.float8_e4m3fn])
def test_codes_are_those_of_a_division(device, dtype):
    a, b, w = (leaf.detach().bfloat16() for leaf in leaves_on(device, 256))
    q, scale, _ = normfuse.add_rms_norm_quant(a, b, w, dtype=dtype, group=128)
    y = normfuse.add_rms_norm(a, b, w).y.float()
    quotients = y / scale.repeat_interleave(128, -1)
    wanted = quotients.round() if dtype == torch.int8 else quotients.clamp(-448, 448)
    assert torch.equal(q.float(), wanted.to(dtype).float())


def rotate(x, cos, sin):
    return x * cos + turned(x) * sin


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.last = torch.nn.RMSNorm(64), torch.nn.LayerNorm(64)
        self.gate, self.up = torch.nn.Linear(64, 64), torch.nn.Linear(64, 64)
        self.act = torch.nn.SiLU()

    def forward(self, x, angles):
        x = rotate(self.norm(x), angles.cos(), angles.sin())
        return self.last(self.act(self.gate(x)) * self.up(x))


@devices
@pytest.mark.parametrize("is_moved_first", [False, True])
def test_a_model_is_patched_for_the_devices_named(device, is_moved_first):
    model = Block().to(device if is_moved_first else "cpu")
    plain = copy.deepcopy(model).to(device)
    report = normfuse.torch.patch(model, devices=device)
    model.to(device)
    x = torch.randn(2, 3, 5, 64, device=device, requires_grad=True)
    angles = torch.randn(1, 1, 5, 32, device=device).repeat(1, 1, 1, 2)
    results = [with_gradients(lambda x, m=m: m(x, angles), [x]) for m in (model, plain)]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
    with torch.no_grad():
        torch.testing.assert_close(model(x, angles), results[0][0])
    assert sum(counts.fused for counts in report.calls.values()) == 2 * 4


@needs_gpu
def test_a_gpu_is_opt_in_and_its_autocast_is_respected():
    x = torch.randn(3, 64, device="cuda", dtype=torch.bfloat16)
    for named, fused in (("cpu", 0), (["cpu", "cuda"], 1)):
        model = torch.nn.LayerNorm(64, dtype=torch.bfloat16)
        report = normfuse.torch.patch(model, devices=named)
        model.cuda()(x)
        with torch.autocast("cuda"):
            assert model(x).dtype == torch.float32
        assert report.calls[""].fused == fused


@pytest.mark.parametrize("named", ["gpu", [], ["cpu", "cuda:0"]])
def test_other_devices_are_refused(named):
    with pytest.raises(ValueError, match='must name "cpu", "cuda" or both'):
        normfuse.torch.patch(Block(), devices=named)


def test_cuda_is_refused_where_there_is_no_gpu():
    program = "import torch, normfuse.torch as n; n.patch(torch.nn.RMSNorm(4), devices='cuda')"
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-c", program], env=hidden, capture_output=True)
    assert b"lists no GPU" in done.stderr


@needs_gpu
def test_no_context_is_started_on_another_gpu():
    program = """
import ctypes, threading, torch, normfuse
last = torch.cuda.device_count() - 1
x = torch.ones(2, 8, device=f"cuda:{last}")
out = (torch.empty_like(x), normfuse.SKIP)
thread = threading.Thread(target=lambda: normfuse.rms_norm(x, None, 0, out=out))
thread.start()
thread.join()
assert torch.equal(out[0], x)
flags, is_active = ctypes.c_uint(), ctypes.c_int()
ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxGetState(0, *map(ctypes.byref, (flags, is_active)))
assert is_active.value == (last == 0)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
