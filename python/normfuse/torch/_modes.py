"""The states of PyTorch in which something expects to see its own operators."""

import torch
from torch.autograd import forward_ad
from torch.utils._device import DeviceContext


def is_exporting() -> bool:
    # The Dynamo of PyTorch 2.10 takes the function to be always true, and 2.16 lacks the flag.
    return getattr(torch.compiler, "_is_exporting_flag", True) and torch.compiler.is_exporting()


def is_transformed() -> bool:
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def is_in_a_function_mode() -> bool:
    """Other than that of `torch.set_default_device`, which does nothing to a norm."""
    modes = torch.overrides._get_current_function_mode_stack()
    return any(type(mode) is not DeviceContext for mode in modes)


def is_in_a_mode() -> bool:
    """Or in the tracer of TorchScript."""
    return bool(
        torch._C._is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or (torch._C._is_torch_function_mode_enabled() and is_in_a_function_mode())
    )
