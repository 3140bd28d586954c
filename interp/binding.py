"""Binding a kernel to a node's attributes, and checking what it gives back."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphdef.interp.budgets import current_meter, estimated_work
from graphdef.interp.errors import CheckFailedError, MissingKernelError, RunError
from graphdef.interp.registry import KERNELS, Kernel
from graphdef.interp.values import describe_value
from graphdef.ir.attributes import Attrs
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node
from graphdef.ir.ops.binding import Form, form_of, keywords_for, wants_of
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.ops.traits import CHECKS
from graphdef.ir.signature import Signature

# The op of a step that stands for many nodes.
SUBGRAPH_OP = "_Subgraph"
_SHOWN_INPUTS = 8


def bind(kernel: Kernel, node: Node, form: Form, make_context: Callable[[], object]) -> Kernel:
    """The kernel as a function of the node's flat inputs alone."""
    keywords, extras = keywords_for(kernel, node.op, form.attrs), wants_of(kernel).extras
    if "node" in extras:
        keywords["node"] = node
    if "context" in extras:
        keywords["context"] = make_context()
    call = functools.partial(kernel, **keywords) if keywords else kernel
    return call if form.groups is None else lambda *inputs: call(*form.grouped(inputs))


def on_contiguous_inputs(call: Kernel) -> Kernel:
    """NumPy's rounding depends on how an array lies in memory, and the reference's answers must not."""

    def contiguous(*inputs: Array) -> Any:
        for each in inputs:
            if not each.flags.c_contiguous:
                return call(*[x if x.flags.c_contiguous else x.copy() for x in inputs])
        return call(*inputs)

    return contiguous


def numpy_dtypes(dtypes: Sequence[DType] | None) -> tuple[np.dtype[Any], ...] | None:
    return None if dtypes is None else tuple([dtype.numpy for dtype in dtypes])


def checked_outputs(result: Any, dtypes: Sequence[np.dtype[Any]] | None) -> list[Array]:
    """A kernel's result as a list of arrays, which must have these types if they are known."""
    items = result if isinstance(result, list | tuple) else () if result is None else (result,)
    outputs = [item if type(item) is np.ndarray else _as_array(item) for item in items]
    if dtypes is not None:
        if len(outputs) != len(dtypes):
            raise GraphError(f"it gave {len(outputs)} outputs, but declares {len(dtypes)}")
        for port, output in enumerate(outputs):
            if output.dtype != dtypes[port]:
                raise GraphError(f"its output {port} came out as {output.dtype}, but is declared as {dtypes[port]}")
    return outputs


def _as_array(item: Any) -> Array:
    if isinstance(item, np.generic | np.ndarray | int | float | complex) and not isinstance(item, bytes):
        return np.asarray(item)
    # NumPy unwraps a result of rank 0 that holds an object: a string, a resource or a variant.
    array = np.empty((), object)
    array[()] = bytes(item) if isinstance(item, bytes) else item
    return array


def located(error: Exception, node: Node, where: str, inputs: Sequence[Any] = ()) -> RunError:
    """What a node's kernel raised, as an error that names the node. `where` describes it."""
    if isinstance(error, RunError) and error.node is not None:
        error.calls += [] if node.op == SUBGRAPH_OP else [where]
        return error
    reason = str(error) if isinstance(error, GraphError) else f"{type(error).__name__}: {error}"
    if inputs:
        more = ", ..." if len(inputs) > _SHOWN_INPUTS else ""
        where += f", with inputs {', '.join(map(describe_value, inputs[:_SHOWN_INPUTS]))}{more}"
    kind = type(error) if isinstance(error, RunError) else CheckFailedError if node.op in CHECKS else RunError
    failure = kind(f"{where}: {reason[:2000]}", node)
    failure.__cause__ = error
    return failure


def _no_context() -> object:
    raise GraphError("it uses state, functions or random numbers, so only an Interpreter can run it")


class _Evaluator(NamedTuple):
    form: Form
    call: Kernel | None  # None if the kernel asks for the very node.
    input_dtypes: tuple[np.dtype[Any], ...] | None
    output_dtypes: tuple[np.dtype[Any], ...] | None


@functools.lru_cache(maxsize=8192)
def _evaluator(kernel: Kernel, op: str, signature: Signature | None, attrs: Attrs) -> _Evaluator:
    form = form_of(signature, attrs)
    call = None if "node" in wants_of(kernel).extras else bind(kernel, Node("", op, attrs=attrs), form, _no_context)
    return _Evaluator(form, call, numpy_dtypes(form.input_dtypes), numpy_dtypes(form.output_dtypes))


def evaluate(node: Node, inputs: Sequence[Array]) -> list[Array]:
    """Run one stateless node with its reference kernel. The results may be views of the inputs, or read-only."""
    kernel = KERNELS.get(node.op)
    if kernel is None:
        raise MissingKernelError([node.op], f"node {node.name!r:.200}")
    try:
        # A constant stays out of the cache, which would keep its weights alive.
        prepare = _evaluator.__wrapped__ if node.op == "Const" else _evaluator
        form, call, input_dtypes, output_dtypes = prepare(kernel, node.op, op_signature(node.op), node.attrs)
        if input_dtypes is not None and tuple([each.dtype for each in inputs]) != input_dtypes:
            raise GraphError(f"its inputs must be ({', '.join(map(str, input_dtypes[:_SHOWN_INPUTS]))})")
        if (meter := current_meter.get()) is not None:
            meter.spend(estimated_work(node, inputs))
        with np.errstate(all="ignore"):
            result = on_contiguous_inputs(call or bind(kernel, node, form, _no_context))(*inputs)
        return checked_outputs(result, output_dtypes)
    except Exception as error:
        failure = located(error, node, f"node {node.name!r:.200} ({node.op})", inputs)
        raise failure from failure.__cause__
