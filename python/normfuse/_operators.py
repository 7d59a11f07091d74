"""The operators, as their manifests describe them."""

import json
import re
from collections.abc import Sequence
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
# How many attributes each had in its first release. Stored graphs have those alone, so the others
# follow them in PyTorch's schema, with defaults.
_FIRST_ATTRIBUTES = {
    "AddLayerNorm": 2,
    "AddRmsNorm": 3,
    "LayerNorm": 2,
    "LayerNormGrad": 1,
    "RmsNorm": 4,
}


@dataclass(frozen=True)
class Port:
    name: str
    optional: bool
    shape_rule: str
    shape_source: str | None
    dtype_attribute: str | None
    dtype_source: str | None
    dtype_peer: str | None
    dtypes: list[str]
    absent_with: str | None = None


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: type
    may_be_none: bool
    default: Any = None


def _port(described: dict[str, Any]) -> Port:
    return Port(**{key: described[key] for key in Port.__dataclass_fields__ if key in described})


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
                None if each["name"] == self.axes_attribute else each.get("default"),
            )
            for each in manifest["attributes"]
        ]
        # No array has a format of its own, so an operator that changes formats is told the first.
        if any(attribute.name == "format" for attribute in attributes):
            attributes.insert(0, Attribute("src", str, may_be_none=False))
        # Shapes depend on the integers, and DTensor tells calls apart by their arguments from the
        # first integer on.
        first = _FIRST_ATTRIBUTES.get(name, len(attributes))
        self.late_attributes = tuple(attributes[first:])
        self.attributes = (
            *sorted(attributes[:first], key=lambda attribute: attribute.kind is not int),
            *self.late_attributes,
        )
        self.arguments = tuple(each.name for each in self.inputs + self.attributes)
        self.native = _core.Operator(
            name,
            [port.name for port in self.inputs],
            [(each.name, each.kind.__name__, each.may_be_none) for each in self.attributes],
            [(port.name, port.optional) for port in self.outputs],
            len(self.arguments) - len(self.late_attributes),
            SKIP,
        )

    def named(self, values: Sequence[Any]) -> dict[str, Any]:
        """From the schema's arguments, of which PyTorch leaves off those at their default."""
        late = {each.name: each.default for each in self.late_attributes}
        given = dict(zip(self.arguments, values, strict=False))
        return {name: given[name] if name in given else late[name] for name in self.arguments}

    def row_axes(self, arguments: dict[str, Any]) -> int:
        """How many trailing axes make a row: as the attribute says, or the weights, or else one."""
        if self.axes_attribute and (axes := arguments[self.axes_attribute]) is not None:
            return int(axes)
        weights = self.weights(arguments)
        return 1 if weights is None else len(weights.shape)

    def weights(self, arguments: dict[str, Any]) -> Any:
        """The first that the call has, or None."""
        given = (arguments[p.name] for p in self.inputs if p.shape_rule == "trailing_axes")
        return next((each for each in given if each is not None), None)


OPERATORS = {name: Operator(name) for name in _core.operators() if name not in _WITHOUT_FUNCTION}
