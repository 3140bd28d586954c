"""Analyses, and passes: functions from graph to graph."""

from graphdef.ir.lazy import lazy_exports

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "graphdef.passes.pruning": "prune",
        "graphdef.passes.function_renaming": "rename_functions",
        "graphdef.passes.registry": "register",
        "graphdef.passes.pipeline": "optimize",
        "graphdef.passes.optimizations": (
            "flatten_small_branches fold_branches fold_constants fold_into_convolutions fold_into_weights fold_shapes "
            "inline_functions merge_duplicates remove_debug_ops remove_identities simplify_arithmetic simplify_layout"
        ),
        "graphdef.passes.function_merging": "merge_functions",
        "graphdef.passes.rewriting": "rewriting",
        "graphdef.passes.shapes": "infer_shapes",
        "graphdef.passes.batching": "batching vectorize vectorize_function vectorize_maps",
        "graphdef.passes.op_renaming": "OpRenaming rename_ops",
        "graphdef.passes.onednn": "restore_from_onednn rewrite_for_onednn",
        "graphdef.passes.onednn_fusion": "fuse_for_onednn",
        "graphdef.passes.editing.cutting": "bypass_nodes extract remove_nodes",
        "graphdef.passes.editing.dropout": "strip_dropout",
        "graphdef.passes.editing.inputs": "fix_inputs set_batch_size set_input_shapes",
        "graphdef.passes.editing.joining": "join replace_subgraph",
        "graphdef.passes.editing.naming": "rename_nodes rename_scope",
        "graphdef.passes.editing.tidying": "add_default_attrs clear_devices sort_nodes strip_default_attrs",
        "graphdef.passes.editing.weights": "compress_weights get_weights set_weights",
    },
)
