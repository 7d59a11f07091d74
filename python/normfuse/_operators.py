"""The operators, as their manifests describe them."""

import json
import re
from dataclasses import dataclass
from enum import Enum
from typing import Any

from normfuse import _core


class Skip(Enum):
    """The type of `SKIP`."""

    SKIP = 0

    def __repr__(self) -> str:
        return "normfuse.SKIP"


SKIP = Skip.SKIP
"""In `out`, for an output that is not wanted. It is not computed, and comes back as None."""

_KINDS: dict[str, type] = {"bool": bool, "float": float, "int": int, "string": str}
_WITHOUT_FUNCTION = ("Add", "Sub", "Mul", "LayerNormWithStride")


@dataclass(frozen=True)
class Port:
    name: str
    optional: bool
    shape_rule: str
    shape_source: str | None
    dtype_attribute: str | None
    dtype_source: str | None
    dtypes: list[str]


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: type
    may_be_none: bool


def _port(described: dict[str, Any]) -> Port:
    return Port(**{key: described[key] for key in Port.__dataclass_fields__})


class Operator:
    """What Python needs of a manifest. The arguments are in the order of PyTorch's schema."""

    def __init__(self, name: str) -> None:
        manifest = json.loads(_core.manifest(name))
        self.name = name
        self.function = re.sub("(?<=.)(?=[A-Z])", "_", name).lower()
        self.inputs = tuple(map(_port, manifest["inputs"]))
        self.outputs = tuple(map(_port, manifest["outputs"]))
        self.rows_input: str | None = manifest["rows_input"]
        self.axes_attribute: str | None = manifest["axes_attribute"]
        self.gradient: str | None = manifest["gradient"]

        attributes = [
            Attribute(
                each["name"],
                _KINDS[each["kind"]],
                each["name"] == self.axes_attribute or not (each["required"] or "default" in each),
            )
            for each in manifest["attributes"]
        ]
        # No array has a format of its own, so an operator that changes formats is told the first.
        if any(attribute.name == "format" for attribute in attributes):
            attributes.insert(0, Attribute("src", str, may_be_none=False))
        # Shapes depend on the integers, and DTensor tells calls apart by their arguments from the
        # first integer on.
        self.attributes = tuple(sorted(attributes, key=lambda attribute: attribute.kind is not int))
        self.arguments = tuple(each.name for each in self.inputs + self.attributes)
        self.native = _core.Operator(
            name,
            [port.name for port in self.inputs],
            [(each.name, each.kind.__name__, each.may_be_none) for each in self.attributes],
            [(port.name, port.optional) for port in self.outputs],
            SKIP,
        )

    def row_axes(self, arguments: dict[str, Any]) -> int:
        """How many trailing axes make a row: as the attribute says, or the weights, or else one."""
        if self.axes_attribute and (axes := arguments[self.axes_attribute]) is not None:
            return int(axes)
        weights = (arguments[p.name] for p in self.inputs if p.shape_rule == "trailing_axes")
        return next((len(each.shape) for each in weights if each is not None), 1)


OPERATORS = {name: Operator(name) for name in _core.operators() if name not in _WITHOUT_FUNCTION}
