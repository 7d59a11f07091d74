"""The dtypes of NumPy and PyTorch, by the library's names."""

import sys
from typing import Any

import numpy as np

NAMES = (
    "float64",
    "float32",
    "float16",
    "bfloat16",
    "int64",
    "int32",
    "int16",
    "int8",
    "uint8",
    "bool",
    "float8_e4m3fn",
    "float8_e5m2",
)

# Asking NumPy for a name takes longer than a small cast does.
_numpy_names: dict[Any, str] = {
    np.dtype(name).type: name for name in NAMES if name in np.sctypeDict
}


def name_of(dtype: Any) -> str:
    if isinstance(dtype, str):
        return dtype
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(dtype, torch.dtype):
        return str(dtype).removeprefix("torch.")
    if not isinstance(dtype, np.dtype | type):
        raise TypeError(f"dtype is {dtype!r}, but must be a name, or NumPy's or PyTorch's")
    if dtype not in _numpy_names:
        # A byte-swapped one reads like ">f4", which the library then refuses.
        _numpy_names[dtype] = str(np.dtype(dtype))
    return _numpy_names[dtype]


def of_ml_dtypes(name: str) -> np.dtype[Any]:
    try:
        import ml_dtypes
    except ImportError as error:
        raise TypeError(f"NumPy has {name} only with ml_dtypes: pip install ml_dtypes") from error
    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype


def optional_name_of(dtype: Any) -> str | None:
    return None if dtype is None else name_of(dtype)
