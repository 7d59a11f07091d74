import ast
import graphlib
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "python"


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions count too."""
    files = {
        ".".join(file.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): file
        for file in PACKAGE.glob("normfuse/**/*.py*")
        if file.suffix != ".pyc"
    }

    def imported_by(file):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    inner = f"{node.module}.{alias.name}"
                    yield inner if inner in files else node.module

    edges = {name: set(imported_by(file)) & set(files) for name, file in files.items()}
    order = list(graphlib.TopologicalSorter(edges).static_order())
    assert order.index("normfuse._operators") < order.index("normfuse.torch")
