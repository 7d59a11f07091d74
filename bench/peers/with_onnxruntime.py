"""ONNX Runtime's fused operators, with inputs and outputs bound once. It has no gradients."""

import os
from typing import Any

import numpy as np
import onnxruntime
from cases import C0, EPSILON, Case, Runners, inputs_of, outputs_of
from onnx import helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidGraph
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

VERSION = onnxruntime.__version__
_FLOAT = helper.np_dtype_to_tensor_dtype(np.dtype("float32"))


def _constant(name: str, *values: int) -> Any:
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.array(values)))


def _nodes(case: Case, result_type: int) -> list[Any]:
    """The results are named 0, 1 and 2."""
    op, node = case.op, helper.make_node
    if op.startswith("Add"):
        inputs, outputs = ["x", "residual", "gamma"], ["0", "", "", "1"]
        fused = node(
            "SkipSimplifiedLayerNormalization",
            inputs,
            outputs,
            domain="com.microsoft",
            epsilon=EPSILON,
        )
        return [fused, node("Cast", ["0"], ["2"], to=_FLOAT)] if op.endswith("Cast") else [fused]
    if op == "RmsNorm":
        return [node("SimplifiedLayerNormalization", ["x", "gamma"], ["0"], epsilon=EPSILON)]
    if op == "LayerNorm":
        return [node("LayerNormalization", ["x", "gamma", "beta"], ["0"], epsilon=EPSILON)]
    if op.endswith("qkv"):
        return [
            _constant("starts", 0, 0),
            _constant("ends", *case.shape),
            node("Slice", ["x", "starts", "ends"], ["q"]),
            node("LayerNormalization", ["q", "gamma", "beta"], ["0"], epsilon=EPSILON),
        ]
    if op.startswith("Cast"):
        return [node("Cast", ["x"], ["0"], to=result_type)]
    if op.endswith("NHWC"):
        return [node("Transpose", ["x"], ["0"], perm=[0, 2, 3, 1])]
    n, c, h, w = case.shape
    return [
        _constant("blocks", n, c // C0, C0, h, w),
        node("Reshape", ["x", "blocks"], ["blocked"]),
        node("Transpose", ["blocked"], ["0"], perm=[0, 1, 3, 4, 2]),
    ]


def runners(case: Case) -> Runners:
    if case.op.endswith("Grad") or "Quant" in case.op or case.op in ("GatedActivation", "Rope"):
        return {}
    inputs, results = inputs_of(case), outputs_of(case)
    weights = [numpy_helper.from_array(inputs.pop(n), n) for n in ("gamma", "beta") if n in inputs]
    outputs = {str(index): array for index, array in enumerate(results)}
    types = {
        name: helper.np_dtype_to_tensor_dtype(a.dtype) for name, a in (inputs | outputs).items()
    }
    ports = [
        [helper.make_tensor_value_info(name, types[name], a.shape) for name, a in side.items()]
        for side in (inputs, outputs)
    ]
    graph = helper.make_graph(_nodes(case, types["0"]), "case", ports[0], ports[1], weights)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except (Fail, InvalidGraph, NoKernel):
        if case.dtype == "bfloat16":
            return {}
        raise
    binding = session.io_binding()
    for bind, side in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
        for name, array in side.items():
            bind(name, "cpu", 0, types[name], array.shape, array.ctypes.data)

    def run(_kept_alive: Any = inputs) -> Any:
        session.run_with_iobinding(binding)
        return results

    return {"ONNX Runtime": run}
