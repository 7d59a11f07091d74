"""What the tests of the compile backend share."""

import copy

import pytest
import torch
from functorch.compile import make_boxed_func
from torch._inductor import compile_fx

import normfuse
from normfuse.torch import record_fusions


@pytest.fixture(autouse=True)
def forget_compiled_code():
    torch.compiler.reset()
    torch.manual_seed(0)


@pytest.fixture
def graphs(monkeypatch):
    """What Inductor is handed. These run node by node instead, which is quick and moves no bit."""
    seen = []

    def interpret(module, *_, **__):
        seen.append(module.graph)
        return make_boxed_func(module.forward)

    monkeypatch.setattr(compile_fx, "compile_fx_inner", interpret)
    return seen


def operators(graph):
    return [node.target for node in graph.nodes if isinstance(node.target, torch._ops.OpOverload)]


def names(graph):
    return [target.name().split("::")[1] for target in operators(graph)]


def operands(dtype=torch.bfloat16, shape=(3, 5, 64)):
    return [torch.randn(s).to(dtype) for s in (shape, shape, shape[-1:])]


def rms(x, w, **keywords):
    return normfuse.rms_norm(x, w, **keywords).y


def assert_same(got, wanted):
    torch.testing.assert_close(got, wanted, rtol=0, atol=0, check_stride=True)


def check(function, inputs, **keywords):
    """Compiled, it must give eager's bits and strides, and leave the same in its inputs."""
    twins = copy.deepcopy(inputs)
    with record_fusions() as report:
        got = torch.compile(function, backend="normfuse", fullgraph=True, **keywords)(*inputs)
    assert_same(got, function(*twins))
    assert_same(inputs, twins)
    return report


def fused(report):
    return [operator for _, operator in report.fused]
