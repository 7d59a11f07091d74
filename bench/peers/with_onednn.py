"""oneDNN through its C interface, with primitives and memory made once."""

import ctypes
import os
from contextlib import suppress
from ctypes import POINTER, byref, c_float, c_int, c_int64, c_void_p
from functools import partial
from typing import Any

import numpy as np
from cases import C0, EPSILON, Array, Case, Runners, aligned, inputs_of, outputs_of, repeats_of
from with_native import library as _native

try:
    _library = ctypes.CDLL(os.environ.get("ONEDNN_LIBRARY", "libdnnl.so"))
except OSError as error:
    raise ImportError(str(error)) from error
_library.dnnl_version.restype = POINTER(c_int * 3)
VERSION = ".".join(map(str, _library.dnnl_version().contents))

# From dnnl_types.h.
_DTYPES = {"float16": 1, "bfloat16": 2, "float32": 3}
_CPU, _IN_ORDER, _UNIMPLEMENTED, _BINARY_ADD = 1, 1, 3, 0x1FFF0
_TRAINING, _INFERENCE, _BACKWARD = 64, 96, 128
_USE_SCALE, _USE_SHIFT, _RMS_NORM = 0x2, 0x4, 0x20
_SRC, _SRC_1, _DST, _MEAN, _VARIANCE, _SCALE, _SHIFT = 1, 2, 17, 49, 50, 51, 52
_DIFF_SRC, _DIFF_DST, _DIFF_SCALE, _DIFF_SHIFT = 129, 145, 255, 256

Step = partial[Any]


class _Argument(ctypes.Structure):
    _fields_ = (("index", c_int), ("memory", c_void_p))


def _make(function: str, *arguments: Any) -> c_void_p:
    """Nothing is destroyed: the handles are small, and the arrays are NumPy's."""
    made = c_void_p()
    status = getattr(_library, f"dnnl_{function}")(byref(made), *arguments)
    if status != 0:
        raise (NotImplementedError if status == _UNIMPLEMENTED else RuntimeError)(function)
    return made


_engine = _make("engine_create", _CPU, ctypes.c_size_t(0))
_stream = _make("stream_create", _engine, _IN_ORDER)


def _desc(array: Array) -> c_void_p:
    dims = c_int64 * 12
    strides = dims(*(stride // array.itemsize for stride in array.strides))
    dtype = _DTYPES[array.dtype.name]
    return _make("memory_desc_create_with_strides", array.ndim, dims(*array.shape), dtype, strides)


def _step(primitive_desc: c_void_p, arrays: dict[int, Array]) -> Step:
    table: Any = (_Argument * len(arrays))(
        *[
            (index, _make("memory_create", _desc(array), _engine, c_void_p(array.ctypes.data)))
            for index, array in arrays.items()
        ]
    )
    table.kept_alive = arrays
    primitive = _make("primitive_create", primitive_desc)
    return partial(_library.dnnl_primitive_execute, primitive, _stream, len(arrays), table)


def _reorder(source: Array, result: Array) -> Step:
    desc = _make(
        "reorder_primitive_desc_create", _desc(source), _engine, _desc(result), _engine, None
    )
    return _step(desc, {_SRC: source, _DST: result})


def _add(a: Array, b: Array, total: Array) -> Step:
    desc = _make(
        "binary_primitive_desc_create", _engine, _BINARY_ADD, _desc(a), _desc(b), _desc(total), None
    )
    return _step(desc, {_SRC: a, _SRC_1: b, _DST: total})


def _flags(inputs: dict[str, Array]) -> int:
    return _USE_SCALE | (_USE_SHIFT if "beta" in inputs else _RMS_NORM)


def _weights(inputs: dict[str, Array]) -> dict[int, Array]:
    names = {_SCALE: "gamma", _SHIFT: "beta"}
    return {
        index: inputs[name].astype(np.float32) for index, name in names.items() if name in inputs
    }


def _norm_desc(kind: int, x: Array, y: Array, flags: int) -> c_void_p:
    function = "layer_normalization_forward_primitive_desc_create"
    return _make(function, _engine, kind, _desc(x), _desc(y), None, c_float(EPSILON), flags, None)


def _norm(x: Array, y: Array, inputs: dict[str, Array]) -> Step:
    return _step(
        _norm_desc(_INFERENCE, x, y, _flags(inputs)), {_SRC: x, _DST: y} | _weights(inputs)
    )


def _gradient(inputs: dict[str, Array], results: list[Array]) -> Step:
    x, dy, flags = inputs["x"], inputs["dy"], _flags(inputs)
    desc = _make(
        "layer_normalization_backward_primitive_desc_create",
        *(_engine, _BACKWARD, _desc(results[0]), _desc(dy), _desc(x), None),
        *(c_float(EPSILON), flags, _norm_desc(_TRAINING, x, dy, flags), None),
    )
    arrays = {_SRC: x, _DIFF_DST: dy, _VARIANCE: inputs["rstd"][:, 0] ** -2 - EPSILON}
    if "beta" in inputs:
        arrays[_MEAN] = inputs["mean"][:, 0]
    written = dict(zip((_DIFF_SRC, _DIFF_SCALE, _DIFF_SHIFT), results, strict=False))
    return _step(desc, arrays | _weights(inputs) | written)


def _steps(case: Case, inputs: dict[str, Array], results: list[Array]) -> list[Step]:
    op, x, y = case.op, inputs["x"], results[0]
    if op.endswith("Grad"):
        return [_gradient(inputs, results)]
    if op.startswith("Add"):
        steps = [_add(x, inputs["residual"], results[1]), _norm(results[1], y, inputs)]
        return steps + [_reorder(y, wide) for wide in results[2:]]
    if op.endswith("qkv"):
        # Its fast kernels need dense input.
        dense = aligned(case.shape, case.dtype)
        return [_reorder(x[:, : case.shape[1]], dense), _norm(dense, y, inputs)]
    if op.endswith("Norm"):
        return [_norm(x, y, inputs)]
    if op.startswith("Cast"):
        return [_reorder(x, y)]
    if op.endswith("NHWC"):
        return [_reorder(x, y.transpose(0, 3, 1, 2))]
    return [_reorder(x.reshape(x.shape[0], -1, C0, *x.shape[2:]), y.transpose(0, 1, 4, 2, 3))]


def runners(case: Case) -> Runners:
    if "Quant" in case.op or case.op in ("GatedActivation", "Rope"):
        return {}
    results = outputs_of(case)
    with suppress(NotImplementedError):
        steps = _steps(case, inputs_of(case), results)
        repeats = 1
        if case.dtype == "float32" and case.op.endswith("Norm"):
            # The float32 norms race from C++.
            repeats = repeats_of(case)
            steps = [partial(_native.repeat_primitive, s.func, *s.args, repeats) for s in steps]

        def run() -> Any:
            for step in steps:
                if step() != 0:
                    raise RuntimeError(f"oneDNN failed on {case}")
            return results

        run.repeats = repeats  # type: ignore[attr-defined]
        return {"oneDNN": run}
    return {}
