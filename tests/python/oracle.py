"""The operators in NumPy float64, with the contract's rounding points and bounds."""

import ml_dtypes
import numpy as np

bfloat16 = np.dtype(ml_dtypes.bfloat16)
HALF_TYPES = [np.dtype(np.float16), bfloat16]
FLOAT_TYPES = [np.dtype(np.float32), *HALF_TYPES]


def wide(array):
    return np.asarray(array).astype(np.float64)


def spacing(values, dtype):
    info = ml_dtypes.finfo(dtype)
    _, exponent = np.frexp(np.maximum(np.abs(values), float(info.smallest_normal)))
    return np.ldexp(1.0, exponent - 1 - info.nmant)


def rounded(values, dtype):
    step = spacing(values, dtype)
    return np.rint(values / step) * step


def added(x1, x2, bias=0.0):
    return rounded(rounded(wide(x1) + wide(x2), np.float32) + wide(bias), np.float32)


def row_mean(values, axes):
    return values.mean(axis=tuple(range(-axes, 0)), keepdims=True)


def rms_norm(v, gamma, epsilon, dtype, rounding="unfused", axes=1):
    rstd = 1 / np.sqrt(row_mean(v * v, axes) + np.float32(epsilon))
    return (rounded(v * rstd, dtype) if rounding == "llama" else v * rstd) * gamma, rstd


def layer_norm(v, epsilon, axes=1):
    mean = row_mean(v, axes)
    rstd = 1 / np.sqrt(row_mean((v - mean) ** 2, axes) + np.float32(epsilon))
    return (v - mean) * rstd, mean, rstd


def assert_within(got, exact, magnitudes):
    """2^-20 of the magnitudes, and the result's own rounding."""
    error = 2.0**-20 * magnitudes
    bound = error + spacing(np.abs(exact) + error, got.dtype) / 2
    assert got.shape == exact.shape
    assert np.all(np.abs(wide(got) - exact) <= bound)


def assert_ulps(got, exact, ulps, slack=0.0):
    assert got.shape == exact.shape
    nearest = rounded(exact, got.dtype)
    assert np.all(np.abs(wide(got) - nearest) <= ulps * spacing(nearest, got.dtype) + slack)
