"""Modules that replace `torch.nn`'s norms, and `patch`, which swaps them into a model.

`torch.compile(model, backend="normfuse")` then fuses each with the add before it.
normfuse's own functions take tensors, and are differentiable, without this import.
"""

from normfuse._torch import library as _library  # noqa: F401  (registers torch.ops.normfuse)
from normfuse.torch import _backend
from normfuse.torch._fusion_report import FusionReport, record_fusions
from normfuse.torch._modules import LayerNorm, RMSNorm
from normfuse.torch._patch import PatchReport, patch, unpatch

__all__ = [
    "FusionReport",
    "LayerNorm",
    "PatchReport",
    "RMSNorm",
    "patch",
    "record_fusions",
    "unpatch",
]

_backend.register()
