import copy
import json
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pytest
import torch

import normfuse


def normal(shape, dtype=np.float16, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def plain_graph(dtype="float16", gamma=None):
    graph = normfuse.Graph()
    x1 = graph.input("x1", dtype, (None, 64))
    x2 = graph.input("x2", dtype, (None, 64))
    graph.constant("gamma", normal(64) if gamma is None else gamma)
    graph.node("norm", "RmsNorm", graph.node("sum", "Add", x1, x2), "gamma", epsilon=1e-5)
    graph.output(graph.node("wide", "Cast", "norm", dtype=np.float32), ("norm", "rstd"))
    return graph


def bias_graph(name="wide"):
    graph = normfuse.Graph()
    graph.node(name, "Cast", graph.input("x", np.float16), dtype="float32")
    graph.node("biased", "Add", name, graph.constant("bias", normal(64, np.float32)))
    graph.output(graph.node("y", "Cast", "biased", dtype="float16"))
    return graph


def ops_of(schedule):
    return [node.op for node in schedule.nodes if node.op not in ("Input", "Constant")]


@pytest.mark.parametrize("rows", [(8, 8), (1, 8), (0, 0)])
def test_a_plain_graph_has_the_bits_of_its_operators(rows):
    x1, x2 = normal((64, rows[0]), seed=1).T, normal((rows[1], 64), seed=2)
    y, rstd = normfuse.rms_norm(x1 + x2, normal(64), 1e-5)
    compiled = plain_graph().compile()
    for feeds in ([x1, x2], {"x2": x2, "x1": x1}):
        wide, got_rstd = compiled.run(feeds)
        np.testing.assert_array_equal(wide, y.astype(np.float32), strict=True)
        np.testing.assert_array_equal(got_rstd, rstd, strict=True)
    fused = ["AddRmsNormCast"] if rows[0] == rows[1] else ["Add", "RmsNorm", "Cast"]
    assert ops_of(compiled.schedule([x1, x2])) == fused


def test_the_schedule_tells_nodes_shapes_and_rewrites():
    schedule = plain_graph().compile().schedule()
    fused = schedule.nodes[-1]
    assert (fused.name, fused.absorbed) == ("norm", ["sum", "wide"])
    assert fused.inputs == [("x1", "y"), ("x2", "y"), ("gamma", "y")]
    assert (fused.outputs["y1"].dtype, fused.outputs["rstd"].shape) == ("float32", (None, 1))
    assert schedule.outputs == [("norm", "y1"), ("norm", "rstd")]
    assert [(r.pass_name, r.is_applied) for r in schedule.rewrites] == [("fuse_norms", True)] * 2
    assert bias_graph().compile().schedule().output_descs[0].shape is None
    first, second = schedule.output_descs
    assert first == schedule.output_descs[0] != second
    assert len({first, second, *schedule.output_descs}) == 2
    assert first != "float32"


def test_passes_can_be_switched_off():
    x = normal((4, 64))
    wanted = (x.astype(np.float32) + normal(64, np.float32)).astype(np.float16)
    for skip, ops in [
        ((), ["Add"]),
        ("fold_casts", ["ElementwiseChain"]),
        (normfuse.passes(), ["Cast", "Add", "Cast"]),
    ]:
        compiled = bias_graph().compile(skip=skip)
        assert ops_of(compiled.schedule([x])) == ops
        np.testing.assert_array_equal(compiled.run([x])[0], wanted, strict=True)


def test_formats_come_from_the_declaration_and_out_is_written():
    graph = normfuse.Graph()
    graph.input("x", "int16", format="NCHW", range=(0, 23))
    graph.output(graph.node("y", "TransData", "x", format="NHWC"))
    x = np.arange(24, dtype=np.int16).reshape(1, 2, 3, 4)
    out = np.zeros((1, 3, 4, 2), np.int16)
    compiled = graph.compile()
    with pytest.raises(ValueError, match='input "x": the feed holds 24'):
        compiled.run([x + 1], out=[out])
    assert not out.any()
    assert compiled.run([x], out=[out])[0] is out
    np.testing.assert_array_equal(out, x.transpose(0, 2, 3, 1))


@pytest.mark.parametrize("rows", [4, 0])
def test_tensors_give_tensors(rows):
    x1, x2 = torch.randn(2, rows, 64).bfloat16()
    gamma = torch.nn.Parameter(torch.randn(64))
    compiled = plain_graph(torch.bfloat16, gamma).compile()
    wide, rstd = compiled.run([x1, x2])
    assert torch.equal(wide, normfuse.rms_norm(x1 + x2, gamma, 1e-5).y.float())
    out = (torch.empty_like(wide), torch.empty_like(rstd))
    compiled.run([x1, x2], out=out)
    assert torch.equal(out[0], wide)
    assert out[0]._version == 1


def test_a_gradient_is_not_dropped_without_a_word():
    x = torch.ones(2, 64, dtype=torch.float16, requires_grad=True)
    compiled = bias_graph().compile()
    with pytest.raises(NotImplementedError, match="gradient"):
        compiled.run([x])
    with torch.no_grad():
        assert compiled.run([x])[0].shape == (2, 64)


def test_tensors_need_no_import_of_normfuse_torch():
    code = (
        "import normfuse, torch; g = normfuse.Graph(); g.output(g.input('x', 'int8'));"
        "print(g.compile().run([torch.ones(1, dtype=torch.int8)])[0].item())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_is_a_graph_of_its_own(duplicate):
    graph = bias_graph()
    other = duplicate(graph)
    other.output(other.input("more", "int8"))
    assert [len(each.compile().schedule().outputs) for each in (graph, other)] == [1, 2]


X = normal((2, 64))


@pytest.mark.parametrize(
    ("action", "error", "text"),
    [
        (lambda g: g.input("a", "float8"), ValueError, 'input "a": dtype is "float8"'),
        (lambda g: g.input("a", "int8", format="nd"), ValueError, 'input "a": format'),
        (lambda g: g.input("a", "int8", [1] * 9), ValueError, 'input "a": its rank is 9'),
        (lambda g: g.input("a", "int8", (-2,)), ValueError, "a length must be"),
        (lambda g: g.input("a", "int8", 4), TypeError, "shape has type int"),
        (lambda g: g.input("a", "int8", range=(0.5, 3)), TypeError, "range"),
        (lambda g: g.input("a", "int8", range=(0, 2**70)), ValueError, "range"),
        (lambda g: g.node("a", "RmsNorm", "x1", ""), ValueError, "must not be empty"),
        (lambda g: g.node("a", "LayerNormWithStride"), ValueError, "use LayerNorm"),
        (lambda g: g.compile(skip=[1]), TypeError, "a pass to skip has type int"),
        (lambda g: g.compile(allow_precision_change=None), TypeError, "must be bool"),
        (lambda g: g.input(3, "int8"), TypeError, "must be str"),
        (lambda g: g.constant("a", [1.0]), TypeError, 'constant "a"'),
        (lambda g: g.node("a", "Mul", "x1", X), TypeError, "a source's name has type ndarray"),
        (lambda g: g.node("a", "Add", alpha=None), TypeError, 'node "a": alpha has type NoneType'),
        (lambda g: (g.node("a", "Mul", "a", "a"), g.compile()), ValueError, '"a" is in a cycle'),
        (lambda g: g.compile(skip=["fusion"]), ValueError, "must be dead_nodes, "),
        (lambda g: g.compile(max_plans=-1), ValueError, "max_plans"),
        (lambda g: g.compile().run(X), TypeError, "feeds has type ndarray"),
        (lambda g: g.compile().run([X]), TypeError, 'input "x2" has none'),
        (lambda g: g.compile().run([X, X, X]), ValueError, "got 3 feeds"),
        (lambda g: g.compile().run({"x1": X}), TypeError, 'input "x2"'),
        (lambda g: g.compile().run({"x1": X, "x2": X, "z": X}), ValueError, 'feed "z"'),
        (lambda g: g.compile().run([X, None]), TypeError, 'input "x2"'),
        (lambda g: g.compile().run([X, X.astype("f4")]), TypeError, 'input "x2": the feed has'),
        (lambda g: g.compile().run([X, torch.from_numpy(X)]), TypeError, 'input "x1"'),
        (lambda g: g.compile().run([X, X], out=[]), TypeError, "got 0 outputs"),
    ],
)
def test_errors_name_the_node(action, error, text):
    with pytest.raises(error) as raised:
        action(plain_graph())
    assert text in str(raised.value)


@pytest.mark.parametrize(
    "name",
    ['"]; evil -> x [', "\\N \\G \\l \\", "<b>&lt;</b> & {a|b}", "层归一化", "é" * 20000],
    ids=range(5),
)
def test_names_stay_text_for_graphviz_and_in_the_trace(name):
    profile = bias_graph(name).compile().profile([X], runs=1)
    svg = subprocess.run(
        ["dot", "-Tsvg"],
        input=profile.to_dot().encode(),
        capture_output=True,
        check=True,
    ).stdout
    texts = [element.text for element in ET.fromstring(svg).findall(".//{*}text")]
    assert f"{name}: Cast" in "".join(texts)
    events = json.loads(profile.to_chrome_trace())["traceEvents"]
    assert [e["name"] for e in events if e["ph"] == "X"] == [name, "biased", "y", "biased"]
