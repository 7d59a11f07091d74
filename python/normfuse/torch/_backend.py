"""The `torch.compile` backend "normfuse": Inductor, with the fusion just before its own passes.

Importing Dynamo and Inductor takes seconds, so that is put off until they are needed.
"""

import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import Any

import torch
from torch.fx import GraphModule

from normfuse.torch._fusion_report import FusionReport, publish

_NAME = "normfuse"


def compile_graph(
    captured: GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    name: str | None = None,
) -> Any:
    from torch._functorch import config as autograd_config
    from torch._inductor.compile_fx import compile_fx, compile_fx_inner

    from normfuse.torch import _direct_calls
    from normfuse.torch._adoption import adopt
    from normfuse.torch._fusion import fuse

    _direct_calls.register()
    report = FusionReport()
    adopt(captured, report)

    def fuse_and_compile(traced: GraphModule, *arguments: Any, **keywords: Any) -> Any:
        if not keywords.get("is_backward"):
            fuse(traced, report)
        return compile_fx_inner(traced, *arguments, **keywords)

    # What torch.compile itself makes of them for Inductor, with its checks.
    settings = torch._TorchCompileInductorWrapper(mode, options, None).config
    # A PyTorch that has no names for compiled regions has no such argument either.
    named: dict[str, Any] = {} if name is None else {"compile_region_name": name}
    # This cache is keyed by the graph before the fusion, so it would mix up our code and plain
    # Inductor's. Inductor's own cache is keyed by the graph after it, and stays on.
    with autograd_config.patch(enable_autograd_cache=False, enable_remote_autograd_cache=False):
        if autograd_config.enable_autograd_cache:
            warnings.warn(
                "TORCHINDUCTOR_AUTOGRAD_CACHE=1 forces a cache on, whose graphs normfuse can"
                " neither fuse nor report",
                stacklevel=1,
            )
        compiled = compile_fx(
            captured,
            example_inputs,
            inner_compile=fuse_and_compile,
            config_patches=settings,
            **named,
        )
    publish(report)
    return compiled


def register() -> None:
    """For where Dynamo will not find the entry point, as in a build tree."""
    # Dynamo looks only once, which may have been before the package was installed.
    if "torch._dynamo" not in sys.modules and entry_points(
        group="torch_dynamo_backends", name=_NAME
    ):
        return
    from torch._dynamo import list_backends, register_backend

    # If it is listed, Dynamo may be loading it right now, and refuses a name twice.
    if _NAME not in list_backends():
        register_backend(compile_graph, _NAME)
