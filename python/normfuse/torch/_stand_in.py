"""What pickles of version 0.1.0 call for each patched module."""

from torch import nn

from normfuse.torch._patched import patch_loaded
from normfuse.torch._probe import Formula


def stand_in_for(original: nn.Module, formula: Formula) -> nn.Module:
    for name in "_fused_original", "_fused_formula":
        vars(original).pop(name, None)
    # It has none if the module was changed after it was patched.
    if formula.dtypes:
        patch_loaded(original)
    return original
