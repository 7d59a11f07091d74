"""Fused normalisation operators for transformer models.

The functions take NumPy arrays, PyTorch tensors or anything with DLPack, read them where they lie,
and return the same kind. Bad arguments raise TypeError or ValueError, and nothing is written.
`normfuse.torch` has modules, and patches models.
"""

from normfuse import _core
from normfuse._core import Profile, Rewrite, Schedule, ScheduledNode, TensorDesc
from normfuse._functions import (
    add_layer_norm,
    add_rms_norm,
    add_rms_norm_,
    add_rms_norm_cast,
    cast,
    layer_norm,
    layer_norm_grad,
    rms_norm,
    rms_norm_grad,
    trans_data,
)
from normfuse._gates import (
    gated_activation,
    gated_activation_grad,
    gated_rms_norm,
    gated_rms_norm_grad,
)
from normfuse._graph import CompiledGraph, Graph, passes
from normfuse._operators import SKIP
from normfuse._quantising import (
    add_rms_norm_quant,
    gated_activation_quant,
    layer_norm_quant,
    quantize,
    rms_norm_quant,
)
from normfuse._results import (
    AddLayerNormResult,
    AddRmsNormCastResult,
    AddRmsNormQuantResult,
    AddRmsNormResult,
    GatedActivationGradResult,
    GatedRmsNormGradResult,
    LayerNormGradResult,
    LayerNormResult,
    QuantizeResult,
    RmsNormGradResult,
    RmsNormResult,
)
from normfuse._rotations import interleave_rope, rms_norm_rope, rope, rope_grad

__all__ = [
    "SKIP",
    "AddLayerNormResult",
    "AddRmsNormCastResult",
    "AddRmsNormQuantResult",
    "AddRmsNormResult",
    "CompiledGraph",
    "GatedActivationGradResult",
    "GatedRmsNormGradResult",
    "Graph",
    "LayerNormGradResult",
    "LayerNormResult",
    "Profile",
    "QuantizeResult",
    "Rewrite",
    "RmsNormGradResult",
    "RmsNormResult",
    "Schedule",
    "ScheduledNode",
    "TensorDesc",
    "add_layer_norm",
    "add_rms_norm",
    "add_rms_norm_",
    "add_rms_norm_cast",
    "add_rms_norm_quant",
    "cast",
    "devices",
    "gated_activation",
    "gated_activation_grad",
    "gated_activation_quant",
    "gated_rms_norm",
    "gated_rms_norm_grad",
    "get_num_threads",
    "interleave_rope",
    "layer_norm",
    "layer_norm_grad",
    "layer_norm_quant",
    "passes",
    "quantize",
    "release_memory",
    "rms_norm",
    "rms_norm_grad",
    "rms_norm_quant",
    "rms_norm_rope",
    "rope",
    "rope_grad",
    "set_num_threads",
    "targets",
    "trans_data",
]
__version__ = _core.version


def set_num_threads(count: int) -> None:
    """0 restores the default. On PyTorch's tensors, which use its threads, this is a cap."""
    _core.set_num_threads(count)


def get_num_threads() -> int:
    """The most threads that a call on anything but PyTorch's tensors would use now."""
    return _core.get_num_threads()


def release_memory() -> int:
    """Free the memory that is kept for large outputs, and return how many bytes that was."""
    return _core.release_memory()


def devices() -> list[str]:
    """The CPU as "cpu", and then each GPU that this build can use, as "cuda:0". It starts CUDA."""
    return _core.devices()


def targets() -> list[str]:
    """The vector targets that can run here, best first. The first is the one in use."""
    return _core.targets()
