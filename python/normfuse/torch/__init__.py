"""`patch`, which makes a model run the fused kernels, and norms like `torch.nn`'s.

`torch.compile(model, backend="normfuse")` then fuses each norm with its neighbours.
normfuse's own functions take tensors, and are differentiable, without this import.
"""

from normfuse._torch import library as _library  # noqa: F401  (registers torch.ops.normfuse)
from normfuse.torch import _backend
from normfuse.torch._fusion_report import FusionReport, record_fusions
from normfuse.torch._modules import LayerNorm, RMSNorm
from normfuse.torch._patch import patch, unpatch
from normfuse.torch._patch_report import CallCounts, PatchReport

__all__ = [
    "CallCounts",
    "FusionReport",
    "LayerNorm",
    "PatchReport",
    "RMSNorm",
    "patch",
    "record_fusions",
    "unpatch",
]

_backend.register()
