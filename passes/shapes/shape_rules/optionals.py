"""Optionals: some tensors, or none."""

from graphdef.ir.dtypes import DType
from graphdef.ir.shape import Shape
from graphdef.passes.shapes.contents import Components
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    declared,
    paired,
)
from graphdef.passes.shapes.sizes import (
    merge,
)


@shape_rule("OptionalFromValue")
def optional(values: list[Fact]) -> Result:
    return Fact(DType.variant, (), content=Components.of(values))


@shape_rule("OptionalNone")
def optional_none() -> Result:
    return Fact(DType.variant, (), content=Components(None))


@shape_rule("OptionalHasValue")
def has_value(handle: Fact) -> Result:
    return ()


@shape_rule("OptionalGetValue", "DatasetToSingleElement", "IteratorGetNext", "IteratorGetNextSync")
def checked_components(
    handle: Fact, *, output_types: tuple[DType, ...], output_shapes: tuple[Shape, ...]
) -> list[Result]:
    """The tensors in an optional or in a dataset's element, which these kernels hold to `output_shapes`."""
    facts = handle.content.facts if isinstance(handle.content, Components) else None
    results: list[Result] = []
    for fact, dtype, shape in paired(facts or list(map(Fact, output_types)), output_types, output_shapes):
        if dtype is DType.variant:  # The shape given for a nested dataset is that of its elements.
            results.append(fact)
        else:
            sizes = merge(fact.sizes, declared(shape.dims), "the shape of a result and its entry in output_shapes")
            results.append(Fact(dtype, sizes, content=fact.content))
    return results
