"""Tensors for a graph, of whose work PyTorch learns nothing."""

import torch
from torch.autograd import forward_ad


def check_unrecorded(tensors: list[torch.Tensor]) -> None:
    """Refuses what PyTorch would otherwise get wrong without a word."""
    if torch._C._is_tracing() or torch._C._are_functorch_transforms_active():
        raise NotImplementedError("Graph: it cannot be traced or transformed by PyTorch")
    for tensor in tensors:
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.is_neg():
            raise TypeError(f"Graph: it takes plain tensors, not such a {type(tensor).__name__}")
        if (tensor.requires_grad and torch.is_grad_enabled()) or (
            forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None
        ):
            raise NotImplementedError(
                "Graph: a tensor needs a gradient, but graphs have none; use torch.no_grad()"
            )
