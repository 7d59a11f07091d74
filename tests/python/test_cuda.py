"""PyTorch's CUDA tensors. All but the first test need a GPU, and scripts/gpu-check runs them."""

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


@needs_gpu
def test_a_gradient_is_refused():
    x, _, gamma = operands(64)
    y = normfuse.rms_norm(x.requires_grad_(), gamma).y
    with pytest.raises(ValueError, match=r"RmsNormGrad: .* has a kernel only for cpu"):
        y.sum().backward()
