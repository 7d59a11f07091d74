"""Each program here must give the same once a layer's rotation, gate and gated norm are patched."""

import contextlib
import copy
import dataclasses
import io
import pickle
import sys
import traceback
import warnings

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

from normfuse.torch import patch, unpatch

WIDTH = 32
THIS = sys.modules[__name__]


def swap(x):
    return torch.cat((-x[..., x.shape[-1] // 2 :], x[..., : x.shape[-1] // 2]), dim=-1)


def spin(q, k, c, s, axis: int = 1):
    c, s = c.unsqueeze(axis), s.unsqueeze(axis)
    return q * c + swap(q) * s, k * c + swap(k) * s


class Mixer(nn.Module):
    def __init__(self):
        super().__init__()
        self.qk = nn.Linear(WIDTH, 2 * WIDTH)

    def forward(self, x, cos, sin):
        qk = self.qk(x).view(x.size(0), x.size(1), 2, 2, 16)
        q, k = spin(qk[:, :, 0].transpose(1, 2), qk[:, :, 1].transpose(1, 2), cos, sin, axis=1)
        # This `view` counts on the strides of the results.
        return (q * k).transpose(1, 2).view(x.size(0), x.size(1), 32)


class Mlp(nn.Module):
    def __init__(self, act=None):
        super().__init__()
        self.gate, self.up = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.act = act or nn.SiLU()

    def forward(self, x):
        return self.act(self.gate(x)) * self.up(x)


class GatedNorm(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(WIDTH))

    def forward(self, x, z):
        h = (x.float() * F.silu(z.float())).unflatten(-1, (2, -1))
        h = h * torch.rsqrt(h.square().mean(-1, keepdim=True) + 1e-5)
        return self.weight * h.flatten(-2).to(x.dtype)


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.mixer, self.mlp, self.norm = Mixer(), Mlp(), GatedNorm()
        self.register_buffer("angles", torch.randn(2, 1, 5, 16))

    def forward(self, x):
        return self.norm(self.mlp(self.mixer(x, self.angles[0], self.angles[1])), x)


def rows(dtype=torch.float32):
    return torch.randn(3, 5, WIDTH, generator=torch.Generator().manual_seed(1)).to(dtype)


def with_gradients(model, x=None):
    y = model(rows() if x is None else x)
    return y, torch.autograd.grad(y.sin().sum(), list(model.parameters()), allow_unused=True)


PROGRAMS = []


def program(run):
    PROGRAMS.append(run)
    return run


program(with_gradients)


@program
def hooks_fire_in_order(model):
    seen = []
    for index, module in enumerate(model.modules()):
        module.register_forward_hook(lambda _, __, y, index=index: seen.append((index, y)) or y * 2)
    return with_gradients(model), seen


@program
def hooks_every_module(model):
    with nn.modules.module.register_module_forward_hook(lambda _, __, y: y + 0.5):
        return model(rows())


@program
def replaces_a_projection_and_the_activation(model):
    model.mlp.up = nn.Sequential(model.mlp.up, nn.Tanh())
    first = model(rows())
    model.mlp.act.forward = torch.tanh
    second = model(rows())
    model.mlp.act = nn.GELU()
    return first, second, model(rows())


@program
def edits_globals_and_classes(model):
    results = []
    for owner, name, new in (
        (THIS, "swap", torch.neg),
        (THIS, "spin", lambda q, k, *_, **__: (k, q + 1)),
        (Mlp, "forward", lambda self, x: x),
        (nn.SiLU, "forward", lambda self, x: x),
        (spin, "__code__", (lambda q, k, c, s, axis: (k, q + 2)).__code__),
        (Mlp.forward, "__code__", (lambda self, x: 3 * x).__code__),
    ):
        old = getattr(owner, name)
        setattr(owner, name, new)
        try:
            results.append(model(rows()))
        finally:
            setattr(owner, name, old)
    return results, model(rows())


@program
def edits_them_after_compiling(model):
    # Dynamo misses some of these in the original, so that runs eagerly.
    if type(model.mlp) is not Mlp:
        model = torch.compile(model, backend="eager", fullgraph=True)
        model(rows())
    return edits_globals_and_classes(model)


@program
def copies_and_pickles(model):
    return [each(rows()) for each in (copy.deepcopy(model), pickle.loads(pickle.dumps(model)))]


@program
def checkpoints(model):
    y = checkpoint(model, rows(), use_reentrant=False)
    return torch.autograd.grad(y.sin().sum(), list(model.parameters()))


@program
def checkpoints_with_hooks_in_one_pass(model):
    results = []
    for watch in (
        lambda: FlopCounterMode(display=False),
        lambda: model.mlp.act.register_forward_hook(lambda *_: None),
    ):
        for first, second in (watch, contextlib.nullcontext), (contextlib.nullcontext, watch):
            with first():
                y = checkpoint(model, rows(), use_reentrant=False)
            with second():
                y.sin().sum().backward()
            results.append([each.grad.clone() for each in model.parameters()])
    return results


@program
def penalises_gradients(model):
    x = rows().requires_grad_()
    (dx,) = torch.autograd.grad(model(x).sin().sum(), x, create_graph=True)
    return torch.autograd.grad(dx.tanh().mean(), list(model.parameters()))


@program
def learns_its_angles(model):
    model.angles.requires_grad_()
    return torch.autograd.grad(model(rows()).sum(), model.angles)


@program
def transforms(model):
    return torch.func.vmap(model)(rows()[:, None]), torch.func.jvp(model, (rows(),), (rows(),))


@program
def traces(model):
    graphs = (
        torch.fx.symbolic_trace(model.mlp).graph,
        make_fx(model)(rows()).graph,
        torch.export.export(model, (rows(),), strict=False).graph,
        torch.export.export(model, (rows(),), strict=True).graph,
    )
    return repr(
        [sorted(str(n.target) for n in graph.nodes if n.op == "call_function") for graph in graphs]
    )


@program
def scripts(model):
    if not hasattr(torch.jit, "script"):
        pytest.skip("this PyTorch has no TorchScript")
    buffer = io.BytesIO()
    torch.jit.save(torch.jit.script(model), buffer)
    return torch.jit.load(io.BytesIO(buffer.getvalue()))(rows()), torch.jit.trace(model, rows())(
        rows()
    )


@program
def compiles(model):
    return with_gradients(torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=True))


@program
def has_other_dtypes_and_no_rows(model):
    with torch.no_grad():
        with torch.autocast("cpu"):
            mixed = model.mixer(rows(), *model.angles), model.mlp(rows())
        return mixed, model(rows()[:0]), model.double()(rows(torch.float64))


@program
def fails_at_the_same_line(model):
    with pytest.raises(RuntimeError) as caught:
        model.mixer(rows(), *model.angles[..., :8])
    lines = [frame.line for frame in traceback.extract_tb(caught.tb) if frame.filename == __file__]
    return repr((str(caught.value), lines))


@pytest.mark.parametrize("run", PROGRAMS, ids=lambda run: run.__name__)
def test_a_program_gives_the_same(run):
    results = []
    for is_patched in False, True:
        model = Layer()
        if is_patched:
            report = patch(model)
            assert (list(report.swapped), list(report.rewritten)) == (["norm"], ["mixer", "mlp"])
        torch.compiler.reset()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            results.append(run(model))
    if isinstance(results[0], str):
        assert results[1] == results[0]
    else:
        torch.testing.assert_close(results[1], results[0], rtol=1e-3, atol=1e-4)


def fused_calls(model, *inputs):
    with torch.autograd.profiler.profile() as profile:
        model(*inputs)
    return [each.name[10:] for each in profile.function_events if "normfuse::" in each.name]


def test_only_the_model_given_changes_and_unpatch_undoes_it():
    model, other = Layer(), Layer()
    before = dict(vars(THIS)), dict(vars(Mlp)), dict(vars(Mixer)), other(rows())
    report = patch(model)
    everything = ["rope", "rope", "gated_activation", "gated_rms_norm"]
    for each in model, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert fused_calls(each, rows()) == everything
    assert {name: calls.fused for name, calls in report.calls.items()} == {
        "mixer": 2,
        "mlp": 1,
        "norm": 1,
    }
    assert list(dataclasses.asdict(report)) == ["swapped", "left"]
    assert (vars(THIS), vars(Mlp), vars(Mixer)) == before[:3]
    assert fused_calls(other, rows()) == []

    unpatch(model)
    assert type(model.mlp) is Mlp
    assert vars(model.mlp).keys() == vars(other.mlp).keys()
    assert torch.equal(model(rows()), before[3])
    assert not patch(model, norms_only=True).rewritten
    assert fused_calls(model, rows()) == ["gated_rms_norm"]
