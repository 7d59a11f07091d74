"""The kinds of device that a model is patched for, as the bits that the extension takes."""

from collections.abc import Iterable

from torch import Tensor

from normfuse import _core

CPU, CUDA = 1, 2
_BITS = {"cpu": CPU, "cuda": CUDA}


def bits_of(devices: str | Iterable[str]) -> int:
    names = {devices} if isinstance(devices, str) else set(devices)
    if not names or not names <= _BITS.keys():
        raise ValueError(f'devices is {devices!r}, but must name "cpu", "cuda" or both')
    if "cuda" in names and _core.devices() == ["cpu"]:
        raise ValueError('devices names "cuda", but normfuse.devices() lists no GPU')
    return sum(_BITS[name] for name in names)


def is_on(tensor: Tensor, devices: int) -> bool:
    return bool(devices & (CPU if tensor.is_cpu else CUDA if tensor.is_cuda else 0))
