import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

import backend_support
import pytest
import torch
import torch.nn.functional as F
from backend_support import assert_same, check, fused, names, operands, operators, rms
from functorch.compile import make_boxed_func
from test_patch import build
from torch._inductor import compile_fx
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

import normfuse
from normfuse.torch import FusionReport, patch, record_fusions
from normfuse.torch._fusion import fuse

forget_compiled_code = backend_support.forget_compiled_code
graphs = backend_support.graphs
DTYPES = [torch.float32, torch.float16, torch.bfloat16]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("rounding", ["unfused", "llama", "once"])
def test_add_and_rms_norm(graphs, dtype, rounding):
    def function(a, b, w):
        x = a + b
        return *normfuse.rms_norm(x, w, 0.01, rounding=rounding, gamma_offset=1.0), x

    assert fused(check(function, operands(dtype))) == ["add_rms_norm"]
    assert names(graphs[0]) == ["add_rms_norm"]
    (node,) = graphs[0].find_nodes(op="call_function", target=operators(graphs[0])[0])
    assert node.args[3:] == (0.01, "llama" if rounding == "llama" else "unfused", 1.0, None, None)


def test_a_skipped_output(graphs):
    def function(a, b, w):
        return rms(a + b, w, out=(None, normfuse.SKIP)).float()

    assert fused(check(function, operands())) == ["add_rms_norm_cast"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_add_and_layer_norm(graphs, dtype):
    def function(a, b, gamma, beta):
        x = torch.add(a, b)
        return *normfuse.layer_norm(x, gamma, beta, 0.01), x

    inputs = [*operands(dtype)[:2], torch.randn(5, 64), torch.randn(5, 64)]
    assert fused(check(function, inputs)) == ["add_layer_norm"]
    assert names(graphs[0]) == ["add_layer_norm"]


@pytest.mark.parametrize(
    ("dtype", "cast", "is_taken"),
    [
        (torch.float16, lambda y: y.float(), True),
        (torch.bfloat16, lambda y: y.to(torch.float32), True),
        (torch.bfloat16, lambda y: normfuse.cast(y, "float32"), True),
        (torch.float32, lambda y: normfuse.cast(y, "float32"), False),
        (torch.bfloat16, lambda y: y.double(), False),
        (torch.bfloat16, lambda y: y.half(), False),
        (torch.bfloat16, F.silu, False),
    ],
)
def test_a_cast(graphs, dtype, cast, is_taken):
    def function(a, b, w):
        y, rstd = normfuse.rms_norm(a + b, w, rounding="llama")
        return cast(y), y, rstd

    report = check(function, operands(dtype))
    assert fused(report) == ["add_rms_norm_cast" if is_taken else "add_rms_norm"]
    assert (names(graphs[0]) == ["add_rms_norm_cast"]) == is_taken


def test_outputs_that_nobody_reads_are_skipped(graphs):
    check(lambda a, b, w: rms(a + b, w).float(), operands())
    (node,) = graphs[0].find_nodes(op="call_function", target=operators(graphs[0])[0])
    assert node.kwargs == {"skipped": 0b1110}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("dynamic", [False, True])
def test_pytorchs_own_norms(graphs, dtype, dynamic):
    module = torch.nn.LayerNorm(64, dtype=dtype)

    def function(a, b, w):
        x = F.rms_norm(a + b, (64,), w) * 2
        x += a
        y = F.layer_norm(x, (64,), weight=w, bias=w, eps=0.5)
        return module(b.add(F.rms_norm(a * b, [64], w, 0.5))), x * y

    def results(function):
        y = sum(function(*inputs))
        return y, *torch.autograd.grad(y, inputs, dy)

    inputs, dy = [x.requires_grad_() for x in operands(dtype)], operands(dtype)[0]
    with record_fusions() as report:
        got = results(torch.compile(function, backend="normfuse", fullgraph=True, dynamic=dynamic))
    for ours, theirs in zip(got, results(function), strict=True):
        assert (ours - theirs).norm() <= 8 * torch.finfo(dtype).eps * theirs.norm()
    assert fused(report) == ["add_rms_norm", "add_layer_norm", "add_layer_norm"]
    ((_, reason),) = report.left
    assert "left to Inductor" in reason


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda a, b, w: F.layer_norm(a + b, (64,), w), "lacks"),
        (lambda a, b, w: F.rms_norm(a + w, (64,), w), "broadcast"),
        (lambda a, b, w: F.rms_norm(a.double() + b, (64,), w.double()), "dtypes"),
        (lambda a, b, w: F.rms_norm(a.transpose(0, 1) + b.transpose(0, 1), (64,), w), "contiguous"),
        (lambda a, b, w: F.rms_norm(a + b, (64,), w, -1e-3), "eps"),
    ],
)
def test_pytorchs_norms_that_are_left(graphs, function, reason):
    inputs = operands(torch.float32)
    with record_fusions() as report:
        got = torch.compile(function, backend="normfuse")(*inputs)
    torch.testing.assert_close(got, function(*inputs), check_stride=True)
    ((_, given),) = report.left
    assert reason in given
    assert not any("normfuse" in target.name() for target in operators(graphs[0]))


def with_sum(x, w):
    return rms(x, w), x


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda a, b, w: rms(a - b, w), "straight from an add"),
        (lambda a, b, w: rms((a + b).mul_(2), w), "straight from an add"),
        (lambda a, b, w: rms((a + b)[1:], w), "straight from an add"),
        (lambda a, b, w: rms(torch.add(a, b, alpha=2), w), "alpha"),
        (lambda a, b, w: rms(a + 1.5, w), "a number"),
        (lambda a, b, w: rms(a + b.int(), w), "mixes torch.bfloat16 and torch.int32"),
        (lambda a, b, w: rms(a + w, w), "broadcast"),
        (lambda a, b, w: rms(a[:, :1] + b, w), "broadcast"),
        (lambda a, b, w: rms(a + b, None), "no gamma"),
        (lambda a, b, w: normfuse.layer_norm(a + b, w).y, "no beta"),
        (lambda a, b, w: normfuse.layer_norm(a + b, None, w).y, "no gamma"),
        (lambda a, b, w: rms(x := a + b, x[0, 0]), "before the weights"),
        (lambda a, b, w: rms(x := a + b, x), "before the weights"),
        (
            lambda a, b, w: with_sum(a.transpose(0, 1) + b.transpose(0, 1), w),
            "not contiguous",
        ),
    ],
)
def test_what_is_left(graphs, function, reason):
    report = check(function, operands())
    assert report.fused == []
    ((_, given),) = report.left
    assert reason in given
    assert not any(name.startswith("add_") for name in names(graphs[0]))


def test_another_device_is_left():
    def function(a, b, w):
        return torch.ops.normfuse.rms_norm(a + b, w, None, 1e-6, "unfused", 0.0)

    # Not by torch.compile, which folds all work on this device away before the fusion sees it.
    traced = make_fx(function, tracing_mode="fake")(*(x.to("meta") for x in operands()))
    fuse(traced, report := FusionReport())
    assert report.left == [("rms_norm", "the add is not on the CPU")]


@pytest.mark.parametrize("wrong", [{"axes": 2}, {"rounding": "twice"}])
def test_an_error_is_not_fused_away(graphs, wrong):
    compiled = torch.compile(lambda a, b, w: rms(a + b, w, **wrong), backend="normfuse")
    with pytest.raises(ValueError, match=next(iter(wrong))):
        compiled(*operands())
    assert len(graphs) == 1


def adds_in_place(a, b, w):
    a += b
    return rms(a, w)


def writes_an_addend(a, b, w):
    x = a + b
    a[0].zero_()
    return rms(x, w)


def writes_the_weight(a, b, w):
    x = a + b
    w.mul_(2)
    return rms(x, w), x


def writes_the_sum_afterwards(a, b, w):
    x = a + b
    y = rms(x, w)
    x.view(-1)[:70] = 1
    return x, y


def writes_the_result_before_its_cast(a, b, w):
    y = rms(a + b, w)
    y[0] = 1
    return y.float()


def reads_the_sum_first(a, b, w):
    x = a + b
    return x.view(-1) * 2, rms(x, w)


def adds_views(a, b, w):
    return rms(a.transpose(0, 1) + b[0, :3].expand(5, 3, 64), w).view(-1)


def changes_modes(a, b, w):
    with torch.autocast("cpu"):
        x = a.float() @ torch.eye(64) + b
    with torch.no_grad():
        return rms(x, w), x


HAZARDS = [
    adds_in_place,
    writes_an_addend,
    writes_the_weight,
    writes_the_sum_afterwards,
    writes_the_result_before_its_cast,
    reads_the_sum_first,
    adds_views,
    changes_modes,
]


@pytest.mark.parametrize("function", HAZARDS)
def test_writes_views_and_modes(graphs, function):
    assert fused(check(function, operands())) == ["add_rms_norm"]


def test_writes_and_views_through_inductor():
    def function(*inputs):
        return [hazard(*inputs[3 * i : 3 * i + 3]) for i, hazard in enumerate(HAZARDS[:-1])]

    inputs = [x for _ in HAZARDS[:-1] for x in operands(torch.float32)]
    assert len(check(function, inputs).fused) == len(HAZARDS) - 1


def test_a_sum_that_is_written_through_a_view_is_left(graphs):
    def function(a, b, w):
        x = a + b
        x[0].zero_()
        return rms(x, w)

    assert check(function, operands()).fused == []


def test_two_norms_of_one_sum(graphs):
    def function(a, b, w):
        x = a + b
        return rms(x, w), normfuse.layer_norm(x, w, w).y

    report = check(function, operands())
    assert names(graphs[0]) == ["add_rms_norm", "layer_norm"]
    assert report.left == [("layer_norm", "another norm has taken its add")]


def test_the_branches_of_cond(graphs):
    def function(a, b, w):
        branches = lambda a, b: rms(a + b, w), lambda a, b: rms(a - b, w)
        return torch.cond(a.abs().sum() > 0, *branches, (a, b))

    report = check(function, operands())
    assert (len(report.fused), len(report.left)) == (1, 1)


def test_dynamic_shapes(graphs):
    def function(a, b, w):
        return with_sum(a + b, w)

    compiled = torch.compile(function, backend="normfuse", dynamic=True, fullgraph=True)
    with record_fusions() as report:
        for shape in (3, 5, 64), (7, 2, 48):
            inputs = operands(shape=shape)
            assert_same(compiled(*inputs), function(*inputs))
        assert (len(graphs), fused(report), report.left) == (1, ["add_rms_norm"], [])
        inputs[1] = inputs[1][:1]
        assert_same(compiled(*inputs), function(*inputs))
    assert report.left == [("rms_norm", "the add may broadcast")]


def test_lengths_that_depend_on_data(graphs):
    def function(a, b, w):
        rows = (a[:, 0, 0] > -9).nonzero()[:, 0]
        return with_sum(a[rows] + b[rows], w), rms(a[rows] + b[:1], w)

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        report = check(function, operands())
    assert (len(report.fused), len(report.left)) == (1, 1)


def block(a, b, w):
    x = a + b
    h = x + rms(x, w, rounding="llama").float().sin().to(x.dtype)
    return normfuse.layer_norm(h, w, w).y * h


def adds_without_gradient(a, b, w):
    with torch.no_grad():
        x = a + b
    return rms(x, w) * a * b


def normalises_without_gradient(a, b, w):
    x = a + b
    with torch.no_grad():
        y = rms(x, w)
    return x * y * w


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("function", "count"),
    [
        (block, 2),
        (lambda *inputs: checkpoint(block, *inputs, use_reentrant=False), 2),
        (adds_without_gradient, 1),
        (normalises_without_gradient, 1),
    ],
)
def test_gradients(graphs, dtype, function, count):
    inputs = [x.requires_grad_() for x in operands(dtype)]
    dy = torch.randn_like(inputs[0])

    def results(function):
        y = function(*inputs)
        return y, *torch.autograd.grad(y, inputs, dy)

    with record_fusions() as report:
        got = results(torch.compile(function, backend="normfuse", fullgraph=True))
    assert len(report.fused) == count
    assert_same(got, results(function))


def test_mode_and_options_reach_inductor(monkeypatch):
    seen = []

    def note(module, *_, **__):
        seen.append((torch._inductor.config.max_autotune, torch._inductor.config.size_asserts))
        return make_boxed_func(module.forward)

    monkeypatch.setattr(compile_fx, "compile_fx_inner", note)
    for keywords in (
        {},
        {"mode": "max-autotune-no-cudagraphs"},
        {"options": {"size_asserts": False}},
    ):
        check(lambda a, b, w: rms(a + b, w), operands(), **keywords)
    assert seen == [(False, True), (True, True), (False, False)]
    for wrong in {"mode": "quickest"}, {"options": {"quickest": True}}:
        with pytest.raises(RuntimeError, match="quickest"):
            torch.compile(block, backend="normfuse", **wrong)(*operands())


@pytest.mark.skipif(torch.__version__ < "2.16", reason="it keeps the name from other backends")
def test_a_regions_name_reaches_inductor(monkeypatch):
    seen = []

    def note(module, *_, compile_region_name, **__):
        seen.append(compile_region_name)
        return make_boxed_func(module.forward)

    monkeypatch.setattr(compile_fx, "compile_fx_inner", note)
    assert fused(check(lambda a, b, w: rms(a + b, w), operands(), name="block")) == ["add_rms_norm"]
    assert seen == ["block"]


def test_a_report_has_what_its_block_compiled(graphs):
    with record_fusions() as outer:
        first = check(block, operands(torch.float32))
        second = check(adds_in_place, operands())
        assert check(adds_in_place, operands()).fused == []
    check(adds_views, operands())
    assert outer.fused == first.fused + second.fused
    assert str(outer) == (
        "fused 3\n  rms_norm and 1 more: add_rms_norm\n  layer_norm: add_layer_norm\nleft 0"
    )


def calls(function, *inputs):
    """Its result, and how often it ran each of the library's operators."""
    function(*inputs)
    with torch.autograd.profiler.profile() as profile:
        result = function(*inputs)
    events = (event.name.partition("normfuse::")[2] for event in profile.function_events)
    return result, Counter(filter(None, events))


@pytest.mark.skipif(torch.__version__ < "2.13", reason="its Inductor may have no hook for that")
def test_inductors_code_skips_the_dispatcher():
    function = torch.compile(lambda a, b, w: rms(a + b, w), backend="normfuse")
    a, b, w = operands()
    function(a, b, w)
    overload = torch.ops.normfuse.add_rms_norm.default
    with mock.patch.object(overload, "kernel", wraps=overload.kernel) as kernel:
        y = function(a, b, w)
    assert kernel.call_count == 1
    assert_same(y, rms(a + b, w))


def test_caches_keep_the_backends_apart():
    def function(a, b, w):
        return rms(a + b, w).float()

    inputs = operands()
    for backend in "inductor", "normfuse", "normfuse", "inductor":
        torch.compiler.reset()
        with record_fusions() as report:
            y, counts = calls(torch.compile(function, backend=backend), *inputs)
        assert_same(y, function(*inputs))
        assert list(counts) == ["add_rms_norm_cast" if backend == "normfuse" else "rms_norm"]
        assert len(report.fused) == (backend == "normfuse")


def patched(name, kind="Model"):
    model = build(name, kind)
    model.config.use_cache = False
    patch(model)
    return model


def test_llama_keeps_its_bits(graphs):
    model, tokens = patched("Llama").bfloat16(), torch.arange(24).reshape(2, 12)
    with torch.no_grad(), record_fusions() as report:
        got = torch.compile(model, backend="normfuse", fullgraph=True)(tokens)
        assert_same(got.last_hidden_state, model(tokens).last_hidden_state)
    assert len(report.fused) == 4


@pytest.mark.long
def test_llama_through_inductor():
    model, tokens = patched("Llama", "ForCausalLM"), torch.arange(24).reshape(2, 12)
    compiled = torch.compile(model, backend="normfuse", fullgraph=True)

    def step(model):
        loss = model(tokens, labels=tokens).loss
        return loss, *torch.autograd.grad(loss, list(model.parameters()))

    with record_fusions() as report:
        got, counts = calls(step, compiled)
    torch.testing.assert_close(got, step(model))
    assert counts == {
        "add_rms_norm": 4,
        "rms_norm": 1,
        "rms_norm_grad": 5,
        "rope": 4,
        "rope_grad": 4,
        "gated_activation": 2,
        "gated_activation_grad": 2,
    }
    assert [name for name, _ in report.fused] == [
        "model.layers.0.post_attention_layernorm",
        "model.layers.1.input_layernorm",
        "model.layers.1.post_attention_layernorm",
        "model.norm",
    ]
    assert [name for name, _ in report.left] == ["model.layers.0.input_layernorm"]


def test_gpt2_through_inductor():
    model, tokens = patched("GPT2"), torch.arange(24).reshape(2, 12)
    with torch.no_grad(), record_fusions() as report:
        got, counts = calls(torch.compile(model, backend="normfuse", fullgraph=True), tokens)
        torch.testing.assert_close(got.last_hidden_state, model(tokens).last_hidden_state)
    assert counts == {"add_layer_norm": 4, "layer_norm": 1}
    assert len(report.fused) == 4


@pytest.mark.parametrize(
    "start", ["", "import normfuse.torch; assert 'torch._dynamo' not in sys.modules"]
)
def test_the_entry_point(tmp_path, start):
    project = (Path(__file__).parents[2] / "pyproject.toml").read_text()
    target = re.search(r'torch_dynamo_backends\]\nnormfuse = "(.*)"', project)[1]
    metadata = tmp_path / "normfuse-0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: normfuse\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text(f"[torch_dynamo_backends]\nnormfuse = {target}\n")
    script = (
        f"import sys, torch\n{start}\nprint(torch._dynamo.lookup_backend('normfuse').__module__)"
    )
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == "normfuse.torch._backend"
