"""A call in which PyTorch has a part to play: autograd, a tracer, or a tensor subclass."""

import sys
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from normfuse import _dtypes
from normfuse._operators import SKIP, Attribute, Operator
from normfuse._torch.library import REGISTERED, needs_gradient, run

_ACCEPTED: dict[type, tuple[type, ...]] = {
    bool: (bool,),
    float: (float, int, torch.SymFloat),
    int: (int, torch.SymInt),
    str: (str,),
}


def dispatch(
    op: Operator, inputs: tuple[Any, ...], attributes: dict[str, Any], out: Any
) -> tuple[Any, ...]:
    arguments = {each.name: _attribute(op, each, attributes[each.name]) for each in op.attributes}
    for port, tensor in zip(op.inputs, inputs, strict=True):
        if tensor is not None or not port.optional:
            _check_tensor(op, port.name, tensor)
        arguments[port.name] = tensor
    if type(inputs[0]) is not torch.Tensor and "torch.distributed.tensor" in sys.modules:
        # Only then, since importing DTensor takes a second.
        import normfuse._torch.sharding  # noqa: F401
    if out is None:
        return run(op, arguments, 0)

    targets = out if isinstance(out, tuple) else (out,)
    saved = REGISTERED[op.name].gradient.saved if needs_gradient(inputs) else ()
    for name in saved:
        if name in arguments:
            arguments[name] = _kept_from(targets, arguments[name])
    return _copy_out(op, run(op, arguments, _skipped(op, targets, saved)), targets)


def _skipped(op: Operator, targets: tuple[Any, ...], saved: tuple[str, ...]) -> int:
    """A bit for each output that neither the caller nor the gradient wants."""
    if len(targets) != len(op.outputs):
        names = ", ".join(port.name for port in op.outputs)
        raise TypeError(f"{op.name}: out must be a tuple of an array or None for each of {names}")
    bits = 0
    for index, port in enumerate(op.outputs):
        if targets[index] is SKIP and not port.optional:
            raise TypeError(f"{op.name}: {port.name} is skipped, but is required")
        if targets[index] is SKIP and port.name not in saved:
            bits += 2**index
    return bits


def _base_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor._base is None else tensor._base


def _kept_from(targets: tuple[Any, ...], x: Any) -> Any:
    """A copy of an input that autograd may save, if it is about to be written."""
    if not isinstance(x, torch.Tensor):
        return x
    is_written = any(isinstance(t, torch.Tensor) and _base_of(t) is _base_of(x) for t in targets)
    return x.clone() if is_written else x


def _check_tensor(op: Operator, name: str, tensor: Any) -> None:
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(
            f"{op.name}: {name} has type {type(tensor).__name__}, but others are PyTorch tensors"
        )
    if tensor.device.type not in ("cpu", "cuda"):
        raise ValueError(
            f"{op.name}: {name} is on {tensor.device}, but must be on the CPU or on CUDA"
        )
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError(f"{op.name}: {name} must be a dense tensor")
    # PyTorch would drop the tangent without a word.
    if forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None:
        raise NotImplementedError(
            f"{op.name}: {name} has a tangent, but there is no forward-mode gradient"
        )


def _attribute(op: Operator, attribute: Attribute, value: Any) -> Any:
    """The value as the schema has it. The dispatcher's own complaint would be a RuntimeError."""
    name, kind = attribute.name, attribute.kind
    if value is None and attribute.may_be_none:
        return None
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, _ACCEPTED[kind]) or isinstance(value, bool) != (kind is bool):
        came, needed = type(value).__name__, kind.__name__
        raise TypeError(f"{op.name}: {name} has type {came}, but must be {needed}")
    if name != "dtype":
        return value
    if value not in _dtypes.NAMES:
        raise ValueError(
            f'{op.name}: dtype is "{value}", but must be one of {", ".join(_dtypes.NAMES)}'
        )
    return getattr(torch, value)


def _copy_out(op: Operator, results: tuple[Any, ...], out: tuple[Any, ...]) -> tuple[Any, ...]:
    """Autograd and the compiler understand a copy. All are checked before any is written."""
    written: tuple[Any, ...] = ()
    for port, target, result in zip(op.outputs, out, results, strict=True):
        if target is not None and target is not SKIP:
            if result is None:
                raise ValueError(
                    f"{op.name}: {port.name} is given, but there is none with {port.absent_with}"
                )
            _check_tensor(op, port.name, target)
            check_target(op.name, port.name, target, result, written)
            written += (target,)
    return tuple(
        result if target is None else None if target is SKIP else target.copy_(result)
        for result, target in zip(results, out, strict=True)
    )


def check_target(
    caller: str, name: str, target: torch.Tensor, result: torch.Tensor, earlier: tuple[Any, ...]
) -> None:
    """Refuse a tensor that `result` could not be copied into."""
    if target.device != result.device:
        raise ValueError(f"{caller}: {name} is on {target.device}, but must be on {result.device}")
    if target.dtype != result.dtype:
        raise TypeError(f"{caller}: {name} has dtype {target.dtype}, but must have {result.dtype}")
    if target.shape != result.shape:
        raise ValueError(
            f"{caller}: {name} has shape {list(target.shape)}, but must have {list(result.shape)}"
        )
    base = _base_of(target)
    if torch.is_grad_enabled() and base.requires_grad and base.is_leaf:
        raise ValueError(f"{caller}: {name} is a leaf that requires grad, so it cannot be written")
    if not torch.compiler.is_compiling():
        _check_autograd_allows(caller, name, target, result)
    if any(
        stride == 0 and length > 1
        for stride, length in zip(target.stride(), target.shape, strict=True)
    ):
        raise ValueError(f"{caller}: {name} has elements that share memory")
    if any(_overlap(target, other) for other in earlier):
        raise ValueError(f"{caller}: {name} overlaps another output, but must lie apart from it")


def _check_autograd_allows(
    caller: str, name: str, target: torch.Tensor, result: torch.Tensor
) -> None:
    if target.is_inference() and not torch.is_inference_mode_enabled():
        raise ValueError(f"{caller}: {name} is an inference tensor, so it cannot be written here")
    autograd: Any = torch._C._autograd
    is_recorded = torch.is_grad_enabled() and (target.requires_grad or result.requires_grad)
    if is_recorded and target._is_view() and autograd._get_creation_meta(target).name != "DEFAULT":
        raise ValueError(f"{caller}: {name} is a view that autograd cannot write, as from chunk")


def _overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    """By byte span as in the library, where there are addresses."""
    if torch.compiler.is_compiling() or type(a) is not torch.Tensor or type(b) is not torch.Tensor:
        return a is b
    return a.numel() > 0 and a.data_ptr() < _end_of(b) and b.data_ptr() < _end_of(a)


def _end_of(tensor: torch.Tensor) -> int:
    reach = sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr() + (reach + 1) * tensor.element_size()
