"""The module that takes a norm's place."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad

from normfuse.torch._modules import LayerNorm, RMSNorm
from normfuse.torch._probe import Formula

# What torch.nn's norms have, by the names that a Formula has for it.
_FORMULA_NAMES = {
    "eps": "epsilon",
    "gamma_offset": "gamma_offset",
    "normalized_shape": "shape",
    "rounding": "rounding",
}


class StandIn(nn.Module):
    """Runs the fused kernel, and hands the original every call that the probe did not cover.

    The two have one `__dict__`, so whatever is done to parameters, hooks or attributes is done to
    both.
    """

    _fused_original: nn.Module
    _fused_formula: Formula

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        formula = self._fused_formula
        if len(arguments) == 1 and not keywords and isinstance(x := arguments[0], Tensor):
            weights = [getattr(self, name) for name in formula.parameters]
            if (
                (x.dtype, weights[0].dtype if weights else None) in formula.dtypes
                and x.is_cpu
                and not x.is_nested
                and x.shape[-len(formula.shape) :] == formula.shape
                and forward_ad._current_level < 0
                and not torch._C._are_functorch_transforms_active()
            ):
                return formula(x, *weights)
        return self._fused_original.forward(*arguments, **keywords)

    def reset_parameters(self) -> None:
        if callable(reset := getattr(self._fused_original, "reset_parameters", None)):
            reset()

    def extra_repr(self) -> str:
        return f"{self._fused_formula.shape}, {self._fused_formula.settings()}"

    def retire(self) -> nn.Module:
        del self.__dict__["_fused_formula"]
        original: nn.Module = self.__dict__.pop("_fused_original")
        return original

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith(("__", "_fused_")):
                raise
        formula = self._fused_formula
        if name in _FORMULA_NAMES:
            return getattr(formula, _FORMULA_NAMES[name])
        if name == "elementwise_affine":
            return bool(formula.parameters)
        if name in ("weight", "bias") and name not in formula.parameters:
            return None
        return getattr(self._fused_original, name)

    def __setattr__(self, name: str, value: Any) -> None:
        formula = self._fused_formula
        if name in formula.parameters:
            is_still_probed = value is not None
        else:
            is_setting = name in self.__dict__ and name != "training" and not name.startswith("_")
            is_still_probed = not is_setting and name not in ("weight", "bias")
        if not is_still_probed:
            self.__dict__["_fused_formula"] = replace(formula, parameters=(), dtypes=())
        if name in ("weight", "bias"):
            # The original does not pretend to have them.
            setattr(self._fused_original, name, value)
        else:
            super().__setattr__(name, value)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return stand_in_for, (self._fused_original, self._fused_formula)


class PatchedRMSNorm(StandIn, RMSNorm):
    pass


class PatchedLayerNorm(StandIn, LayerNorm):
    pass


def stand_in_for(original: nn.Module, formula: Formula) -> StandIn:
    stand_in: StandIn = object.__new__(PatchedLayerNorm if formula.is_centred else PatchedRMSNorm)
    # Not as a submodule, which would be in the state dict.
    original.__dict__.update(_fused_original=original, _fused_formula=formula)
    object.__setattr__(stand_in, "__dict__", original.__dict__)
    return stand_in
