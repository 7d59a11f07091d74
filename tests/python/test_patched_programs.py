"""Each program here must give the same on a patched model as on the original."""

import abc
import copy
import gc
import inspect
import io
import pickle
import types
import warnings
import weakref
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.utils import parametrize, prune
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

from normfuse.torch import patch, unpatch

WIDTH = 16
FLOOR = 0.0


class OwnNorm(nn.Module):
    """As in Llama."""

    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.variance_epsilon = 1e-6

    def forward(self, hidden_states: torch.Tensor) -> torch.Tensor:
        h = hidden_states.to(torch.float32)
        h = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + self.variance_epsilon)
        return self.weight * h.to(hidden_states.dtype)


def floor():
    return FLOOR


class IndirectNorm(nn.Module):
    """As in Gemma, with its epsilon spread over all the places where one is kept."""

    margin = 0.0

    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(width))
        self.config = types.SimpleNamespace(eps=1e-6)
        self._extra = 0.0

    def _norm(self, x):
        eps = self.config.eps + getattr(self.config, "more", 0) + getattr(self, "more", 0)
        eps += self._extra + type(self).margin + floor()
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + eps)

    @torch.autocast("cpu", enabled=False)
    def forward(self, x):
        return (self._norm(x.float()) * (1.0 + self.weight.float())).type_as(x)


def stack(*kinds):
    torch.manual_seed(0)
    model = nn.Sequential(*(m for kind in kinds for m in (nn.Linear(WIDTH, WIDTH), kind(WIDTH))))
    for parameter in model.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    return model


def rows(*leading):
    return torch.randn(*leading, WIDTH, generator=torch.Generator().manual_seed(1))


def norms(model):
    return list(model)[1::2]


def with_gradients(model, x=None):
    y = model(rows(3) if x is None else x)
    return y, torch.autograd.grad(y.sin().sum(), list(model.parameters()), allow_unused=True)


def compare(program, *kinds):
    results = []
    for is_patched in False, True:
        model = stack(*kinds)
        assert not is_patched or len(patch(model).swapped) == len(kinds)
        torch.compiler.reset()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            results.append(program(model))
    wanted, got = results
    if isinstance(wanted, str):
        assert got == wanted
    else:
        torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-4)


PROGRAMS = []
program = PROGRAMS.append


@program
def looks(model):
    names = "eps", "bias", "normalized_shape", "variance_epsilon", "reset_parameters"
    return repr(
        [
            (m, type(m), inspect.signature(m.forward), m.__doc__, [hasattr(m, n) for n in names])
            for m in model
        ]
    )


@program
def chooses_by_class(model):
    classes = OwnNorm, nn.LayerNorm, nn.RMSNorm
    table = dict.fromkeys(classes, 1)
    return [
        [isinstance(m, c), type(m) in (c,), type(m) in table, isinstance(c(WIDTH), type(m))]
        for m in model
        for c in classes
    ]


@program
def mixes_in_an_abstract_class(model):
    for norm in norms(model):
        norm.__class__ = type("Mixed", (type(norm), abc.ABC), {})
    return with_gradients(model)


@program
def makes_another_of_its_class(model):
    return [type(norm)(WIDTH)(rows(2)) for norm in norms(model)]


@program
def quantises_by_exact_type(model):
    quantization = pytest.importorskip("torch.ao.quantization")
    model = nn.Sequential(quantization.QuantStub(), *model[:2], quantization.DeQuantStub()).eval()
    model.qconfig = quantization.default_qconfig
    prepared = quantization.prepare(model)
    prepared(rows(8))
    return repr([type(m) for m in quantization.convert(prepared)])


@program
def takes_gradients_by_sample(model):
    from torch.nn.utils._per_sample_grad import call_for_per_sample_grads

    call_for_per_sample_grads(model[:2])(rows(3)).sin().sum().backward()
    return [parameter.grad_sample for parameter in model[:2].parameters()]


@program
def wraps_forward_and_undoes(model):
    for norm in norms(model):
        norm.old_forward = norm.forward
        norm.forward = lambda x, norm=norm: 2 * norm.old_forward(x)
        norm.register_forward_hook(lambda _, __, y: y + 1)
    with torch.autocast("cpu"):
        shape = model(rows(3)).shape
    before = model(rows(3))
    unpatch(model)
    return list(shape), before, model(rows(3))


@program
def compiles_a_norm_and_undoes(model):
    for norm in norms(model):
        norm.compile(backend="eager")
    before = with_gradients(model)
    unpatch(model)
    return before, with_gradients(model)


@program
def changes_a_copy(model):
    copies = [make(m) for m in norms(model) for make in (copy.copy, copy.deepcopy)]
    copies += [m._replicate_for_data_parallel() for m in norms(model)]
    for twin, norm in zip(copies[-3:], norms(model), strict=True):
        vars(twin).update(norm._parameters)
    for twin in copies:
        twin.eps = twin.variance_epsilon = 1.0
    return model(rows(3)), [twin(rows(3)) for twin in copies]


@program
def pickles(model):
    model[1].eps = 0.5
    old_format = io.BytesIO()
    torch.save(model, old_format, _use_new_zipfile_serialization=False)
    old_format.seek(0)
    twins = pickle.loads(pickle.dumps(model)), torch.load(old_format, weights_only=False)
    return [with_gradients(twin) for twin in twins]


@program
def frees(model):
    gc.disable()
    try:
        with_gradients(model)
        weights = [weakref.ref(norm.weight) for norm in norms(model)]
        del model[:]
        return [weight() is None for weight in weights]
    finally:
        gc.enable()


@program
def edits_a_class(model):
    with mock.patch.object(OwnNorm, "forward", lambda self, x: x * self.weight):
        during = model(rows(3)), pickle.loads(pickle.dumps(model))(rows(3))
    old = type(model[5]).forward
    with mock.patch.object(type(model[5]), "forward", lambda self, x: 3 * old(self, x)):
        wrapped = model(rows(3)), OwnNorm(WIDTH)(rows(3))
    with mock.patch.object(OwnNorm, "forward", lambda self, x: 5 * old(self, x)):
        wrapped += model(rows(3)), OwnNorm(WIDTH)(rows(3))
    return during, wrapped, model(rows(3))


@program
def computes_a_weight_in_a_subclass(model):
    class Doubling(dict):
        def __getitem__(self, name):
            return 2 * super().__getitem__(name)

    tripled = property(lambda self: 3 * self._parameters["weight"])
    model[1].__class__ = type("Tripling", (type(model[1]),), {"weight": tripled})
    vars(model[5])["_parameters"] = Doubling(model[5]._parameters)
    return with_gradients(model)


@program
def checkpoints_with_a_mode_in_one_pass(model):
    with FlopCounterMode(display=False):
        y = checkpoint(model, rows(3), use_reentrant=False)
    y.sin().sum().backward()
    y = checkpoint(model, rows(3), use_reentrant=False)
    with FlopCounterMode(display=False):
        y.sin().sum().backward()
    return [parameter.grad for parameter in model.parameters()]


@program
def changes_a_function_in_a_mode(model):
    class Doubling(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments, keywords=None):
            result = function(*arguments, **keywords or {})
            return 2 * result if function is F.layer_norm else result

    with Doubling():
        return model(rows(3)), torch.compile(model, backend="eager")(rows(3))


@program
def loads_unaligned_weights(model):
    def unaligned(tensor):
        memory = bytearray(b"\0" + tensor.numpy().tobytes())
        return torch.frombuffer(memory, dtype=tensor.dtype, offset=1).view(tensor.shape)

    model.load_state_dict({k: unaligned(v) for k, v in model.state_dict().items()}, assign=True)
    return with_gradients(model), torch.compile(model, backend="eager")(rows(3))


def odd_layouts():
    return [
        rows(3, 5).transpose(0, 1),
        rows(2, 3, 5).transpose(1, 2),
        rows(2, 3, 5).contiguous(memory_format=torch.channels_last),
        rows(2, 3, 5).permute(0, 3, 1, 2).contiguous().permute(0, 2, 3, 1),
        rows(6, 2)[::2, 1],
        rows(1).expand(4, WIDTH),
        rows(0),
        rows(*[1] * 8),
    ]


@program
def reads_strides(model):
    results = [norm(x) for norm in norms(model) for x in odd_layouts()]
    with torch.no_grad():
        results += [norm(x) for norm in norms(model) for x in odd_layouts()]
        for norm in norms(model):
            results.append(torch.compile(norm, backend="eager", fullgraph=True)(odd_layouts()[0]))
    return [(y, y.stride()) for y in results]


@program
def resizes_a_large_result(model):
    sizes = []
    for norm in norms(model):
        storage = norm(rows(65536)).untyped_storage()
        sizes.append(storage.resize_(0).resize_(64).nbytes())
    return sizes


@program
def writes_to_a_result(model):
    return with_gradients(nn.Sequential(*model, nn.ReLU(inplace=True)))


@program
def penalises_a_gradient(model):
    x = rows(3).requires_grad_()
    (slope,) = torch.autograd.grad(model(x).sin().sum(), x, create_graph=True)
    return slope, torch.autograd.grad(slope.square().mean().log(), list(model.parameters()))


@program
def transforms(model):
    x = rows()
    y = model(x.requires_grad_())
    return (
        torch.autograd.functional.jacobian(model, x, vectorize=True),
        torch.func.jacrev(model)(x),
        torch.func.jacfwd(model)(x),
        torch.vmap(lambda dy: torch.autograd.grad(y, x, dy, retain_graph=True))(rows(2)),
        torch.func.functional_call(model, {k: v + 1 for k, v in model.named_parameters()}, x),
    )


@program
def checkpoints_and_freezes(model):
    model[1].weight.requires_grad_(False)
    for is_reentrant in True, False:
        checkpoint(
            model, rows(3).requires_grad_(), use_reentrant=is_reentrant
        ).sin().sum().backward()
    return [parameter.grad for parameter in model.parameters()]


@program
def exports(model):
    batch = ({0: torch.export.Dim("batch")},)
    programs = [
        torch.export.export(model, (rows(3),), dynamic_shapes=batch, strict=strict).module()
        for strict in (False, True)
    ]
    programs += [torch.fx.symbolic_trace(model), make_fx(model)(rows(7))]
    assert not any("normfuse" in each.code for each in programs)
    return [each(rows(7)) for each in programs]


@program
def scripts(model):
    if not hasattr(torch.jit, "script"):
        pytest.skip("this PyTorch has no TorchScript")
    before, saved = norms(model), io.BytesIO()
    torch.jit.save(torch.jit.script(model), saved)
    assert norms(model) == before
    saved.seek(0)
    return torch.jit.load(saved)(rows(7)), torch.jit.trace(model, rows(3))(rows(7))


@program
def lists_operators(model):
    class Lister(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments, keywords=None):
            seen.append(function)
            return function(*arguments, **keywords or {})

    seen, x = [], rows(3)
    with Lister():
        model(x)
    return repr(seen)


@program
def reads_an_inference_tensor(model):
    with torch.inference_mode():
        x = rows(3).bfloat16()
    y = model[5].bfloat16()(x)
    return (y.float() - OwnNorm.forward(model[5], x).float()).abs().max() < 0.05


@program
def passes_other_arguments(model):
    results = [model[1](input=rows(3)), model[5](rows(3, 2)[..., :1])]
    with pytest.raises(RuntimeError, match="normalized_shape"):
        model[1](rows(3)[:, :5])
    return (
        results,
        list(model.double()(rows(3).double())),
        model.to("meta")(rows(3).double().to("meta")).shape,
    )


@program
def changes_weights(model):
    prune.l1_unstructured(model[1], "bias", 0.25)
    prune.l1_unstructured(model[3], "weight", 0.25)
    parametrize.register_parametrization(model[5], "weight", nn.Tanh())
    during = with_gradients(model)
    parametrize.remove_parametrizations(model[5], "weight")
    prune.remove(model[1], "bias")
    model[1].bias = None
    return during, with_gradients(model)


@program
def resizes_a_norm(model):
    model[5].weight = nn.Parameter(torch.arange(4.0))
    model[1].reset_parameters()
    return model[5](rows(3)[:, :4]), model[1](rows(3))


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program(program):
    compare(program, nn.LayerNorm, nn.RMSNorm, OwnNorm)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_change_to_anything_that_it_reads_counts(is_compiled):
    def program(model):
        norm = model[1]
        run = model
        # Dynamo misses a replaced method of the original, so that runs eagerly.
        if is_compiled and type(norm) is not IndirectNorm:
            run = torch.compile(model, backend="eager", fullgraph=True)
        results = [run(rows(3))]
        for change in (
            mock.patch.object(norm.config, "eps", 1.0),
            mock.patch.object(norm.config, "more", 1.5, create=True),
            mock.patch.object(norm, "_extra", 2.0),
            mock.patch.object(norm, "more", 3.0, create=True),
            mock.patch.object(IndirectNorm, "margin", 4.0),
            mock.patch.object(IndirectNorm, "_norm", lambda self, x: x),
            mock.patch.dict(globals(), FLOOR=5.0),
        ):
            with change:
                results.append(run(rows(3)))
        return results

    compare(program, IndirectNorm)


def test_a_norm_without_weights_gains_one():
    def program(model):
        model[1].weight = nn.Parameter(torch.arange(16.0))
        return with_gradients(model)

    compare(program, lambda width: nn.LayerNorm(width, elementwise_affine=False))


def test_initialising_by_class():
    import transformers

    config = transformers.Gemma3TextConfig(
        vocab_size=20, hidden_size=16, intermediate_size=16, num_hidden_layers=1, head_dim=8
    )
    model = transformers.Gemma3TextModel(config)
    assert patch(model).swapped
    model.norm.weight = nn.Parameter(torch.full((16,), 5.0))
    model._init_weights(model.norm)
    assert not model.norm.weight.any()
    assert F.mse_loss(model.norm(rows(3)), F.rms_norm(rows(3), (16,), eps=1e-6)) < 1e-10
