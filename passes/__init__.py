"""Analyses, and passes: functions from graph to graph."""

from graphdef.ir.lazy import lazy_exports

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "graphdef.passes.pruning": "prune",
        "graphdef.passes.function_renaming": "rename_functions",
        "graphdef.passes.registry": "register",
        "graphdef.passes.pipeline": "optimize",
        "graphdef.passes.shapes": "infer_shapes",
        "graphdef.passes.batching": "vectorize vectorize_maps",
        "graphdef.passes.onednn": "rewrite_for_onednn",
    },
)
