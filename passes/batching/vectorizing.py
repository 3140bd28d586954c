"""`vectorize` and `vectorize_function`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from attrs import evolve

from graphdef.ir.analysis.order import execution_order
from graphdef.ir.analysis.reachability import without_dead_nodes, without_unused_functions
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import function_body
from graphdef.ir.collector import collector_paused
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, producer, to_ref
from graphdef.ir.rewiring import redirect
from graphdef.ir.shape import Shape
from graphdef.ir.validation import validate
from graphdef.passes.batching.assembly import assemble
from graphdef.passes.batching.calling import CallForm
from graphdef.passes.batching.effects import Effects
from graphdef.passes.batching.engine import convert, varying_nodes
from graphdef.passes.batching.functions import Functions
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.report import FallbackHandler, report
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.inference import infer_shapes


@collector_paused()
def vectorize(
    graph: Graph, inputs: Iterable[str], *, strict: bool = False, on_fallback: FallbackHandler | None = None
) -> Graph:
    """Give these inputs, and every output, a leading batch axis, under the same names.

    The result equals running `graph` once for each row and stacking. A node that no rule can batch runs in a loop over
    the rows, and `on_fallback` is called with a Fallback that says why. With `strict`, that is an error instead.
    """
    names = [inputs] if isinstance(inputs, str) else list(inputs)
    if not names:
        raise GraphError("name at least one input to batch")
    functions = Functions(graph)
    graph, batched, facts = _cut_at_inputs(graph, names, functions.effects)
    per_row = _needed_part(graph)
    functions.effects.refuse_writes(graph, per_row.node_list)
    done = convert(functions, per_row, batched, facts)
    result = assemble(graph, done, batched)
    report(done.build.fallbacks, on_fallback, strict=strict)
    return result


def vectorize_function(
    graph: Graph,
    function: str,
    inputs: Iterable[str] | None = None,
    *,
    name: str | None = None,
    shapes: Mapping[str, Sequence[int | None]] | None = None,
    strict: bool = False,
    on_fallback: FallbackHandler | None = None,
) -> Graph:
    """Add a batched version of a function to the library, as `name` or else as `<function>_batched`.

    `inputs` names the arguments to batch, by default all. `shapes` gives the shapes of arguments before batching.
    """
    body, shapes = function_body(graph, function), shapes or {}
    batched = list(body.inputs) if inputs is None else [inputs] if isinstance(inputs, str) else list(inputs)
    for argument in (*batched, *shapes):
        if argument not in body.inputs:
            raise GraphError(
                f"function {function!r} has no argument {argument!r}.{did_you_mean(argument, body.inputs)}"
            )
    if not batched:
        raise GraphError("name at least one argument to batch")
    name = name or f"{function}_batched"
    if graph.library.signature(name) is not None:
        raise GraphError(f"{name!r} is the name of a function or an op already; give another as `name`")
    functions = Functions(graph, avoiding=[name])
    _require_valid(without_unused_functions(body))
    functions.effects.refuse_writes(body, body.node_list)
    arguments = [Operand(key, key in batched, Fact(body.dtype_of(key), shapes.get(key))) for key in body.inputs]
    for x in arguments:
        if x.batched:
            _check_batchable(x.ref, x.dtype)
    outcome = functions.batched(FunctionRef(function), arguments, CallForm(forced=None, takes_size=False))
    report(outcome.fallbacks, on_fallback, strict=strict)
    main, *helpers = functions.needed([outcome.ref])
    return graph.with_functions([*helpers, main.replace(signature=evolve(main.signature, name=name))])


def _check_batchable(name: str, dtype: DType | None) -> None:
    if dtype in (None, DType.resource, DType.variant):
        raise GraphError(f"the input {name!r} cannot be batched: its type is {dtype or 'unknown'}")


def _cut_at_inputs(graph: Graph, names: Sequence[str], effects: Effects) -> tuple[Graph, list[Ref], dict[Ref, Fact]]:
    """Make a placeholder of each inner tensor that is a batched input, or an input that the batch would reach.

    Gives the graph, the batched placeholders, and the facts of the new ones.
    """
    batched = {graph.feed_ref(name): name for name in names}
    for ref in batched:
        _check_batchable(ref, graph.dtype_of(ref))
    declared = set(map(to_ref, graph.inputs.values()))
    graph = graph.with_io({**graph.inputs, **{name: ref for ref, name in batched.items() if ref not in declared}})
    varying = varying_nodes(execution_order(graph.nodes), set(map(producer, batched)), effects)
    cut = [ref for ref in map(to_ref, graph.inputs.values()) if producer(ref) in varying]
    inner = [ref for ref in cut if graph.nodes[producer(ref)].op not in ("Placeholder", "PlaceholderV2")]
    if not inner:
        return graph, list(batched), {}
    shapes, fresh = infer_shapes(graph), NameUniquer(taken=graph.nodes)
    # One output of several cannot keep its tensor's name, since a placeholder has only one. It keeps its public name.
    moves = {ref: fresh.unique(ref) for ref in inner if len(graph.output_dtypes(graph.nodes[producer(ref)]) or ()) > 1}
    facts = {moves.get(ref, ref): Fact(shapes[ref].dtype, shapes[ref].shape) for ref in inner}
    graph = graph.with_nodes(
        Node(name, "Placeholder", attrs=FrozenDict(dtype=fact.dtype, shape=Shape(fact.shape)))
        for name, fact in facts.items()
    )
    return redirect(graph, moves, interface=True), [moves.get(ref, ref) for ref in batched], facts


def _needed_part(graph: Graph) -> Graph:
    """The inputs, and what the outputs need."""
    graph = without_dead_nodes(graph.with_io(init=[]))
    _require_valid(without_unused_functions(graph))
    return graph


def _require_valid(graph: Graph) -> None:
    for problem in validate(graph, allow_unknown_ops=True):
        raise GraphError(str(problem))
