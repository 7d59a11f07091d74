import pytest
import torch
from torch import nn

import normfuse.torch


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("RMSNorm", {}),
        ("RMSNorm", {"eps": 1e-3, "elementwise_affine": False}),
        ("LayerNorm", {}),
        ("LayerNorm", {"bias": False}),
        ("LayerNorm", {"elementwise_affine": False}),
    ],
)
def test_a_module_replaces_torchs(name, options, dtype):
    torch.manual_seed(0)
    theirs = getattr(nn, name)((4, 16), dtype=dtype, **options)
    ours = getattr(normfuse.torch, name)((4, 16), dtype=dtype, **options)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    for parameter in theirs.parameters():
        nn.init.normal_(parameter)
    ours.load_state_dict(theirs.state_dict())
    # Small enough for the default epsilon to matter.
    x = (torch.randn(3, 4, 16) * 1e-3).to(dtype)
    torch.testing.assert_close(ours(x), theirs(x))
    torch.testing.assert_close(torch.export.export(ours, (x,)).module()(x), ours(x))
    with pytest.raises(ValueError, match="16"):
        ours(x[..., :8])


def test_gemmas_weight_starts_at_zero():
    module = normfuse.torch.RMSNorm(4, 0.0, gamma_offset=1)
    assert module.weight.tolist() == [0] * 4
    assert module(torch.full((4,), 3.0)).tolist() == [1] * 4
