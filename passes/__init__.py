"""Analyses, passes and edits. A pass is any function from graph to graph that keeps the interface and the results."""

from typing import TYPE_CHECKING

from graphdef.ir.lazy import lazy_exports

if TYPE_CHECKING:
    from graphdef.passes import batching, rewriting, shapes
    from graphdef.passes.batching import vectorize, vectorize_function, vectorize_maps
    from graphdef.passes.editing.bypassing import bypass_nodes
    from graphdef.passes.editing.channels.converting import convert_to_nhwc
    from graphdef.passes.editing.cutting import extract, remove_nodes
    from graphdef.passes.editing.dropout import strip_dropout
    from graphdef.passes.editing.function_renaming import rename_functions
    from graphdef.passes.editing.inputs import fix_inputs, set_batch_size, set_input_shapes
    from graphdef.passes.editing.joining import join, replace_subgraph
    from graphdef.passes.editing.naming import rename_nodes, rename_scope
    from graphdef.passes.editing.op_renaming import OpRenaming, rename_ops
    from graphdef.passes.editing.tidying import add_default_attrs, clear_devices, sort_nodes, strip_default_attrs
    from graphdef.passes.editing.weights import compress_weights, get_weights, set_weights
    from graphdef.passes.functionalizing.functionalizing import functionalize_control_flow
    from graphdef.passes.onednn.fusion import fuse_for_onednn
    from graphdef.passes.onednn.renaming import restore_from_onednn, rewrite_for_onednn
    from graphdef.passes.optimizing.function_merging import merge_functions
    from graphdef.passes.optimizing.optimizations import (
        flatten_small_branches,
        fold_branches,
        fold_constants,
        fold_into_convolutions,
        fold_into_weights,
        fold_shapes,
        inline_functions,
        merge_duplicates,
        remove_debug_ops,
        remove_identities,
        simplify_arithmetic,
        simplify_layout,
    )
    from graphdef.passes.optimizing.pipeline import optimize
    from graphdef.passes.optimizing.pruning import prune
    from graphdef.passes.registry import register
    from graphdef.passes.shapes import infer_shapes
else:
    __getattr__, __dir__ = lazy_exports(
        __name__,
        {
            "graphdef.passes.batching": "vectorize vectorize_function vectorize_maps batching",
            "graphdef.passes.editing.bypassing": "bypass_nodes",
            "graphdef.passes.editing.channels.converting": "convert_to_nhwc",
            "graphdef.passes.editing.cutting": "extract remove_nodes",
            "graphdef.passes.editing.dropout": "strip_dropout",
            "graphdef.passes.editing.inputs": "fix_inputs set_batch_size set_input_shapes",
            "graphdef.passes.editing.joining": "join replace_subgraph",
            "graphdef.passes.editing.naming": "rename_nodes rename_scope",
            "graphdef.passes.editing.tidying": "add_default_attrs clear_devices sort_nodes strip_default_attrs",
            "graphdef.passes.editing.weights": "compress_weights get_weights set_weights",
            "graphdef.passes.optimizing.function_merging": "merge_functions",
            "graphdef.passes.editing.function_renaming": "rename_functions",
            "graphdef.passes.onednn.renaming": "restore_from_onednn rewrite_for_onednn",
            "graphdef.passes.functionalizing.functionalizing": "functionalize_control_flow",
            "graphdef.passes.onednn.fusion": "fuse_for_onednn",
            "graphdef.passes.editing.op_renaming": "OpRenaming rename_ops",
            "graphdef.passes.optimizing.optimizations": (
                "flatten_small_branches fold_branches fold_constants fold_into_convolutions fold_into_weights "
                "fold_shapes inline_functions merge_duplicates remove_debug_ops remove_identities simplify_arithmetic "
                "simplify_layout"
            ),
            "graphdef.passes.optimizing.pipeline": "optimize",
            "graphdef.passes.optimizing.pruning": "prune",
            "graphdef.passes.registry": "register",
            "graphdef.passes.rewriting": "rewriting",
            "graphdef.passes.shapes": "infer_shapes shapes",
        },
    )

__all__ = [
    "OpRenaming",
    "add_default_attrs",
    "batching",
    "bypass_nodes",
    "clear_devices",
    "compress_weights",
    "convert_to_nhwc",
    "extract",
    "fix_inputs",
    "flatten_small_branches",
    "fold_branches",
    "fold_constants",
    "fold_into_convolutions",
    "fold_into_weights",
    "fold_shapes",
    "functionalize_control_flow",
    "fuse_for_onednn",
    "get_weights",
    "infer_shapes",
    "inline_functions",
    "join",
    "merge_duplicates",
    "merge_functions",
    "optimize",
    "prune",
    "register",
    "remove_debug_ops",
    "remove_identities",
    "remove_nodes",
    "rename_functions",
    "rename_nodes",
    "rename_ops",
    "rename_scope",
    "replace_subgraph",
    "restore_from_onednn",
    "rewrite_for_onednn",
    "rewriting",
    "set_batch_size",
    "set_input_shapes",
    "set_weights",
    "shapes",
    "simplify_arithmetic",
    "simplify_layout",
    "sort_nodes",
    "strip_default_attrs",
    "strip_dropout",
    "vectorize",
    "vectorize_function",
    "vectorize_maps",
]
