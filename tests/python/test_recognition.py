"""Which rotations, gates and norms `patch` takes, and which it must leave."""

import copy
import functools
from unittest import mock

import patch_survey
import pytest
import test_patched_layers
import torch
import torch.nn.functional as F
from test_patched_layers import WIDTH, Layer, Mlp, fused_calls, rows, swap
from torch import nn

from normfuse.torch import patch

SEEN = []


def logged(method):
    @functools.wraps(method)
    def wrapper(*arguments, **keywords):
        return method(*arguments, **keywords)

    return wrapper


class Kept(Mlp):
    @logged
    def forward(self, x, *, scale=2):
        activated = F.gelu(self.gate(x), approximate="tanh")
        up = self.up(x)
        return activated * up * scale


class FromTheRight(Mlp):
    def forward(self, x):
        return self.up(super().forward(x)) * torch.sigmoid(x)


class ReadTwice(Mlp):
    def forward(self, x):
        activated = self.act(self.gate(x))
        return activated * self.up(x) + activated


class Overwritten(Mlp):
    def forward(self, x):
        x = x.clone()
        return self.act(x) * x.add_(1)


class Rebound(Mlp):
    def forward(self, x):
        h = self.gate(x)
        h = self.act(h)
        h = h * self.up(x)
        return h + 1


class Augmented(Mlp):
    def forward(self, x):
        activated = self.act(self.gate(x))
        y = activated * x
        activated += 1
        return y


class Masked(Mlp):
    def forward(self, x):
        gate = self.gate(x)
        activated = torch.sigmoid(gate)
        gate[..., :4] = 0
        return activated * x


class Shortcut(Mlp):
    """Its gate is its input under another name, and the other branch writes to that."""

    def forward(self, x):
        x = x + 0
        return torch.sigmoid(x.float()) * self.up(x.relu_())


class Broadcast(Mlp):
    def forward(self, x):
        return self.act(self.gate(x)[..., :1]) * self.up(x)


class Clamped(nn.Module):
    def forward(self, x):
        return F.silu(x).clamp(max=100)


class Detached(nn.Module):
    def forward(self, x):
        return x * torch.sigmoid(x).detach()


class Recording(nn.Module):
    def forward(self, x):
        SEEN.append(x)
        return F.silu(x)


class Swish(nn.Module):
    def forward(self, x):
        return (x.float() * torch.sigmoid(x.float())).to(x.dtype)


@pytest.mark.parametrize(
    ("model", "calls"),
    [
        (Mlp(Swish()), 1),
        (Mlp(nn.GELU()), 1),
        (Mlp(F.silu), 1),
        (Kept(), 1),
        (Rebound(), 1),
        (FromTheRight(), 1),
        *((kind(), 0) for kind in (ReadTwice, Overwritten, Broadcast, Augmented, Masked, Shortcut)),
        *((Mlp(act), 0) for act in (nn.ReLU(), nn.SiLU(True), Clamped(), Detached(), Recording())),
    ],
)
def test_a_gate_goes_by_what_it_computes(model, calls):
    wanted = model(rows())
    SEEN.clear()
    patch(model)
    assert not SEEN
    torch.testing.assert_close(model(rows()), wanted)
    assert len(fused_calls(model, rows())) == calls
    if isinstance(model, Shortcut | Masked):
        torch.compiler.reset()
        torch.testing.assert_close(torch.compile(model, backend="eager")(rows()), wanted)


def test_a_gate_that_is_overwritten_unseen_is_an_error():
    model, buffer = Mlp(), torch.zeros(3, 5, WIDTH)
    for projection in model.gate, model.up:
        projection.register_forward_hook(lambda _, __, y: buffer.copy_(y.detach()))
    patch(model)
    with pytest.raises(RuntimeError, match="norms_only"):
        model(rows())


class PartlyNormed(nn.Module):
    def forward(self, x):
        return x * torch.rsqrt(x[..., :1024].pow(2).mean(-1, keepdim=True) + 1e-6)


def spin_either_way(x, cos, sin):
    if x.shape[2] != cos.shape[0]:
        cos, sin = cos[:, None], sin[:, None]
    return x * cos + swap(x) * sin


class EitherWay(nn.Module):
    def forward(self, x):
        return spin_either_way(x, x[0, 0], x[1, 1])


@pytest.mark.parametrize(
    ("model", "shape"), [(PartlyNormed(), (2, 2048)), (EitherWay(), (2, 4, 4, 8))]
)
def test_what_depends_on_the_shapes_is_left(model, shape):
    x = torch.randn(shape)
    wanted = model(x)
    patch(model)
    assert torch.equal(model(x), wanted)


@pytest.mark.parametrize(
    ("helper", "is_taken"),
    [
        (lambda x: torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2), True),
        (lambda x: torch.cat((x.chunk(2, -1)[1], -x.chunk(2, -1)[0]), -1), True),
        (lambda x: x.roll(x.shape[-1] // 2, -1), False),
        (lambda x: torch.cat((-x.chunk(2, -1)[1], x.chunk(2, -1)[0]), -1).detach(), False),
        (lambda x: torch.cat((-x[..., 12:], x[..., :12]), -1), False),
    ],
)
def test_a_rotation_goes_by_what_it_computes(helper, is_taken):
    model = Layer().bfloat16()
    inputs = rows(torch.bfloat16), *model.angles
    with mock.patch.object(test_patched_layers, "swap", helper):
        wanted = model.mixer(*inputs)
        patch(model)
        for is_recorded in False, True:
            with torch.set_grad_enabled(is_recorded):
                assert torch.equal(model.mixer(*inputs), wanted)
        assert bool(fused_calls(model.mixer, *inputs)) == is_taken


def test_the_report_says_what_was_passed_over(tmp_path, monkeypatch):
    assert "none of the library's activations" in patch(Mlp(nn.ReLU())).passed_over[""]
    source = tmp_path / "edited_since.py"
    text = "import torch\nclass M(torch.nn.SiLU):\n def forward(s, x): return s.act(x) * (x + 1)\n"
    source.write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    model = __import__("edited_since").M()
    model.act = nn.SiLU()
    source.write_text(text.replace("+ 1", "+ 2"))
    assert patch(model).passed_over == {"": "M: the source of its forward is not at hand"}


def test_a_kernel_from_the_hub_keeps_its_place():
    model = patch_survey.tiny_model("llama")
    attention = model.model.layers[0].self_attn
    if not hasattr(attention, "_kernel_funcs"):
        pytest.skip("this transformers runs without `kernels`")
    (own,) = attention._kernel_funcs.values()
    patched = copy.deepcopy(model)
    patch(patched)
    for each in own, *patched.model.layers[0].self_attn._kernel_funcs.values():
        each.forward = (lambda self, q, k, *_: (q * 50, k)).__get__(each)
    torch.testing.assert_close(*(each(patch_survey.TOKENS).logits for each in (patched, model)))


QUICK = ["llama", "gemma3_text", "glm4", "deepseek_v3", "cohere", "qwen3_next", "llama4_text"]


@pytest.mark.parametrize(("dtype", "bound"), [(torch.float32, 1e-4), (torch.bfloat16, 0.03)])
@pytest.mark.parametrize("family", QUICK)
def test_a_family_is_taken_whole(family, dtype, bound):
    result = patch_survey.survey(family, dtype)
    assert result.taken == result.present
    assert min(result.present[kind] for kind in patch_survey.KINDS) > 0
    assert max(result.errors) < bound
