"""Modules that replace `torch.nn`'s norms, and `patch`, which swaps them into a model.

normfuse's own functions take tensors, and are differentiable, without this import.
"""

from normfuse.torch import _dispatch  # noqa: F401  (registers torch.ops.normfuse)
from normfuse.torch._modules import LayerNorm, RMSNorm
from normfuse.torch._patch import PatchReport, patch, unpatch

__all__ = ["LayerNorm", "PatchReport", "RMSNorm", "patch", "unpatch"]
