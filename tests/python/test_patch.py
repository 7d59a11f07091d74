import copy
import dataclasses
import pickle
import types
import warnings
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
import transformers
from torch import nn

import normfuse.torch
from normfuse.torch import CallCounts, patch, unpatch

DECODER = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
}
NO_TOKENS = {"bos_token_id": None, "eos_token_id": None}
# The configuration, how many norms it has, and what each is.
MODELS = {
    "Llama": ({**DECODER, "rms_norm_eps": 1e-5}, 5, "eps=1e-05, rounding=llama, gamma_offset=0"),
    "Qwen3": (DECODER, 9, "eps=1e-06, rounding=llama, gamma_offset=0"),
    "Gemma": (DECODER, 5, "eps=1e-06, rounding=unfused, gamma_offset=1"),
    "T5": (
        {"d_model": 64, "d_ff": 96, "d_kv": 16, "num_layers": 2, "num_heads": 4},
        12,
        "rounding=llama",
    ),
    "GPT2": ({"n_embd": 64, "n_layer": 2, "n_head": 4, **NO_TOKENS}, 5, "LayerNorm(eps=1e-05)"),
    "Bert": (
        {
            "hidden_size": 64,
            "intermediate_size": 96,
            "num_hidden_layers": 2,
            "num_attention_heads": 4,
        },
        5,
        "LayerNorm(eps=1e-12)",
    ),
}


def build(name, kind="Model"):
    torch.manual_seed(0)
    config = getattr(transformers, f"{name}Config")(vocab_size=50, **MODELS[name][0])
    model = getattr(transformers, name + kind)(config).eval()
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data += 0.3 * torch.randn_like(parameter)
    return model


def run(model):
    tokens = torch.arange(24).reshape(2, 12)
    extra = {"decoder_input_ids": tokens} if model.config.is_encoder_decoder else {}
    return model(tokens, **extra).last_hidden_state


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_models(name, dtype):
    _, count, description = MODELS[name]
    model = build(name).to(dtype)
    before, modules, parameters = (
        run(model),
        list(model.modules()),
        model.state_dict(keep_vars=True),
    )
    random_state = torch.get_rng_state()

    report = patch(model)
    assert (len(report.swapped), report.left) == (count, {})
    assert all(description in text for text in report.swapped.values())
    assert torch.equal(torch.get_rng_state(), random_state)
    assert [(key, id(p)) for key, p in model.state_dict(keep_vars=True).items()] == [
        (key, id(p)) for key, p in parameters.items()
    ]
    with torch.autograd.profiler.profile() as profile:
        after = run(model)
    assert sum(event.name.startswith("normfuse::") for event in profile.function_events) >= count
    assert (after.float() - before.float()).norm() <= max(
        torch.finfo(dtype).eps, 1e-6
    ) * before.float().norm()

    unpatch(model)
    assert list(model.modules()) == modules
    assert torch.equal(run(model), before)


def test_training_tracks_the_unpatched_model():
    def losses(model):
        # With its usual eps, Adam magnifies rounding noise, the unpatched model's own too.
        optimiser = torch.optim.AdamW(model.parameters(), 2e-3, eps=1e-4)
        tokens = torch.randint(50, (4, 16), generator=torch.Generator().manual_seed(1))
        for _ in range(25):
            optimiser.zero_grad()
            loss = model(tokens, labels=tokens).loss
            loss.backward()
            optimiser.step()
            yield loss.item()

    for name, kind in ("Llama", "ForCausalLM"), ("GPT2", "LMHeadModel"):
        patched = build(name, kind)
        patch(patched)
        wanted = list(losses(build(name, kind)))
        assert list(losses(patched)) == pytest.approx(wanted, rel=1e-4)
        assert wanted[-1] < wanted[0] - 1


def test_a_patched_model_compiles_copies_and_changes_dtype():
    model, other = build("Llama"), build("Llama")
    patch(model)
    assert not isinstance(other.norm, normfuse.torch.RMSNorm)
    assert isinstance(model.norm, normfuse.torch.RMSNorm)
    assert not isinstance(model.norm, nn.RMSNorm | normfuse.torch.LayerNorm)
    assert repr(model) == repr(other)
    assert not patch(model).swapped
    x = torch.randn(2, 7, 64)
    assert torch.equal(
        torch.compile(model.norm, fullgraph=True, backend="aot_eager")(x), model.norm(x)
    )

    for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        twin.load_state_dict(
            {key: 2 * value for key, value in other.state_dict().items()}, assign=True
        )
        assert isinstance(twin.norm, normfuse.torch.RMSNorm)
        fused = twin.bfloat16().norm(x.bfloat16())
        unpatch(twin)
        assert type(twin.norm) is type(other.norm)
        assert not any("normfuse" in name for name in vars(twin.norm))
        assert torch.equal(twin.norm.weight, (2 * other.norm.weight).bfloat16())
        assert (twin.norm(x.bfloat16()) != fused).float().mean() < 0.01


def test_dtypes_that_did_not_match_go_to_the_original():
    model, other = build("Llama"), build("Llama")
    patch(model)
    for dtype in torch.bfloat16, torch.float64:
        x = torch.randn(3, 64, dtype=dtype)
        torch.testing.assert_close(model.norm(x), other.norm(x), rtol=0, atol=0)


def test_hooks_and_sharing_are_kept():
    norm, seen = nn.RMSNorm(8), []
    hook = norm.register_forward_hook(lambda *_: seen.append(1))
    model = nn.Sequential(norm, nn.LayerNorm(8, elementwise_affine=False), norm)
    with torch.inference_mode():
        assert list(patch(model).swapped) == ["0", "1"]
    model(torch.randn(2, 8))
    hook.remove()
    model(torch.randn(2, 8))
    assert model[0] is model[2]
    assert seen == [1, 1]


def test_the_report_counts_calls():
    model, x = nn.Sequential(nn.LayerNorm(8), nn.RMSNorm(8, 1e-6)), torch.randn(3, 8)
    report = patch(model)
    assert "called" not in str(report)
    model(x)
    with torch.no_grad(), torch.device("cpu"):
        model(x)
    copy.deepcopy(model)(x)
    model[1].eps = 0.5
    with torch.no_grad():
        model(x)
        model.double()(x.double())
    assert report.calls == {
        "0": CallCounts(3, {"it is not the library's formula in these dtypes": 1}),
        "1": CallCounts(2, {"its eps has changed": 2}),
    }
    assert str(report).endswith("  1: 2 fused, 2 fell back as its eps has changed")
    assert list(dataclasses.asdict(report)) == ["swapped", "left"]

    again = patch(model.float())
    model(x)
    assert "eps=0.5" in again.swapped["1"]
    assert again.calls == {"1": CallCounts(1)}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("needs_gradient", [False, True])
def test_a_rows_bits_do_not_depend_on_the_batch_or_its_layout(dtype, needs_gradient):
    norm = build("Llama").norm.to(dtype).requires_grad_(needs_gradient)
    report = patch(norm)
    x = torch.randn(5, 300, 64).to(dtype).transpose(0, 1)
    wanted = normfuse.rms_norm(x, norm.weight, 1e-5, rounding="llama").y
    for part in slice(None), slice(1), 7:
        assert torch.equal(norm(x[part]), wanted[part])
    assert report.calls == {"": CallCounts(3)}


class Custom(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(32, dtype=torch.bfloat16))
        self.function = function

    def forward(self, x):
        return self.function(
            self, x, x.float() * torch.rsqrt(x.float().square().mean(-1, True) + 3e-4)
        )


def test_a_norm_is_known_by_its_numbers():
    model = nn.Sequential(Custom(lambda m, x, h: (h * (m.weight.float() + 0.5)).to(x.dtype)))
    assert "RMSNorm(eps=0.0003, rounding=unfused, gamma_offset=0.5)" in str(patch(model))


@pytest.mark.parametrize(
    ("module", "reason"),
    [
        (Custom(lambda m, x, h: h * m.weight), "returns torch.float32 for torch.bfloat16"),
        (
            Custom(lambda m, x, h: x * torch.rsqrt(x.square().mean(-1, True) + 3e-4) * m.weight),
            "match no formula",
        ),
        (
            Custom(
                lambda m, x, h: (
                    x / (x.float().square().mean(-1, True).sqrt() + 1e-3) * m.weight
                ).to(x.dtype)
            ),
            "match no formula",
        ),
        (
            Custom(lambda m, x, h: F.dropout((h * m.weight).to(x.dtype), 0.1, m.training)),
            "match no formula",
        ),
        (Custom(lambda m, x, h: (h * m.weight.detach()).to(x.dtype)), "gradients"),
        (Custom(lambda m, x, h: x.copy_(h * m.weight)), "writes to its input"),
        (Custom(lambda m, x, h: (h, x)), "one tensor"),
        (
            Custom(
                lambda m, x, h: (F.normalize(x.float(), dim=-1) * 32**0.5 * m.weight).to(x.dtype)
            ),
            "match no formula",
        ),
        (Custom(lambda m, x, h: (h.clamp(-5.5, 5.5) * m.weight).to(x.dtype)), "match no formula"),
        (Custom(lambda m, x, h: (h.nan_to_num() * m.weight).to(x.dtype)), "match no formula"),
        (
            Custom(
                lambda m, x, h: (h * m.weight).to(
                    torch.float16 if torch.is_autocast_enabled("cpu") else x.dtype
                )
            ),
            "under autocast",
        ),
        (
            Custom(lambda m, x, h: setattr(m, "last", h) or (h * m.weight).to(x.dtype)),
            "changes its last",
        ),
        (Custom(lambda m, x, h: (h * m.weight).to(x.dtype).mT.contiguous().mT), "not contiguous"),
        (
            Custom(
                lambda m, x, h: (h * (m.weight.detach() if m.training else m.weight)).to(x.dtype)
            ),
            "gradients",
        ),
        (
            Custom(lambda m, x, h: setattr(type(m), "n", 1) or (h * m.weight).to(x.dtype)),
            "changes its class's n",
        ),
        (nn.LayerNorm(0), "raises"),
        (nn.GroupNorm(1, 32), "raises"),
        (nn.BatchNorm1d(32), "just a weight and a bias"),
        (nn.PReLU(32), ""),
        (nn.LayerNorm(32, dtype=torch.float64), "float64"),
        (nn.LayerNorm(32, device="meta"), "on meta"),
    ],
)
def test_what_does_not_match_is_left(module, reason):
    model = nn.Sequential(nn.Linear(32, 32), module)
    report = patch(model)
    assert (report.swapped, list(report.left)) == ({}, ["1"])
    assert reason in report.left["1"]
    assert model[1] is module


def test_a_norm_that_keeps_records_is_left_untouched():
    class Counting(nn.RMSNorm):
        def forward(self, x):
            self.record.calls += 1
            return super().forward(x)

    norm = Counting(8)
    norm.record = types.SimpleNamespace(calls=0)
    assert "changes its record" in patch(norm).left[""]
    assert norm.record.calls == 0


def test_a_warning_during_the_probe_is_not_shown_and_changes_nothing():
    class Noisy(nn.RMSNorm):
        def forward(self, x):
            warnings.warn("noise", stacklevel=1)
            return super().forward(x)

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        report = str(patch(nn.Sequential(Noisy(8))))
    assert "float16 with float32 weights" in report


def test_a_model_saved_by_the_first_release_loads():
    """A pickle names private classes, so this holds them in place. Never write the file again."""
    saved = Path(__file__).with_name("patched_0.1.0.pt")
    model, x, wanted = torch.load(saved, weights_only=False)
    assert all(isinstance(m, normfuse.torch.RMSNorm | normfuse.torch.LayerNorm) for m in model)
    torch.testing.assert_close(model(x), wanted)
    normfuse.torch.unpatch(model)
    assert [type(norm).__module__.split(".")[0] for norm in model] == 2 * ["torch"] + 2 * [
        "normfuse"
    ]
    torch.testing.assert_close(model(x), wanted)
