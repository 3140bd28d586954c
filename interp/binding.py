"""Binding a kernel to a node's attributes, and checking what it gives back."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphdef.interp.errors import CheckFailedError, MissingKernelError, RunError
from graphdef.interp.registry import Kernel, reference_kernel
from graphdef.interp.values import describe_value
from graphdef.ir.attributes import Attrs, map_attr_leaves
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.signature import Signature

_CHECK_OPS = frozenset({"Assert", "CheckNumerics", "CheckNumericsV2"})
_SHOWN_INPUTS = 8


class Form(NamedTuple):
    """What an op is, given its attributes. The types are None for an op without a signature."""

    attrs: Attrs
    input_dtypes: tuple[DType, ...] | None = None
    output_dtypes: tuple[DType, ...] | None = None
    groups: list[int | slice] | None = None  # Set only where some input is a list.


def form_of(signature: Signature | None, given: Attrs) -> Form:
    """Check attributes against a signature, and fill in its defaults."""
    if signature is None:
        return Form(given)
    attrs = signature.with_defaults(given)
    if signature.objections(attrs):
        attrs = _modernized(signature.name, attrs)
        for objection in signature.objections(attrs):
            raise GraphError(objection)
    groups = signature.input_groups(attrs) if any(arg.is_list for arg in signature.inputs) else None
    return Form(attrs, signature.input_dtypes(attrs), signature.output_dtypes(attrs), groups)


def _modernized(op: str, attrs: Attrs) -> Attrs:
    """Mend what old files do: give a reference type for a plain one, or lack an attribute that has no default."""
    attrs = map_attr_leaves(attrs, lambda value: value.base if type(value) is DType else value)
    if op == "_FusedConv2D" and "TArgs" not in attrs and "T" in attrs and attrs.get("num_args") in range(16):
        return FrozenDict(attrs, TArgs=(attrs["T"],) * attrs["num_args"])
    return attrs


class _Keyword(NamedTuple):
    name: str
    required: bool
    wants_bytes: bool


class _Wants(NamedTuple):
    keywords: tuple[_Keyword, ...]
    every_attr: bool
    extras: frozenset[str]


@functools.cache
def _wants(kernel: Kernel) -> _Wants:
    try:
        parameters = list(inspect.signature(kernel).parameters.values())
    except ValueError:  # Written in C, so it has no use for attributes.
        parameters = []
    named = [each for each in parameters if each.kind is each.KEYWORD_ONLY]
    extras = frozenset(each.name for each in named) & {"op", "node", "context"}
    keywords = tuple(
        _Keyword(each.name, each.default is each.empty, "bytes" in str(each.annotation))
        for each in named
        if each.name not in extras
    )
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters) and not isinstance(kernel, np.ufunc)
    return _Wants(keywords, takes_any, extras)


def _decoded(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_decoded, value))
    return value.decode("utf-8", "surrogateescape") if type(value) is bytes else value


def bind(kernel: Kernel, node: Node, form: Form, make_context: Callable[[], object]) -> Kernel:
    """The kernel as a function of the node's flat inputs alone."""
    wants, attrs = _wants(kernel), form.attrs
    keywords = {name: _decoded(value) for name, value in attrs.items() if name[:1] != "_"} if wants.every_attr else {}
    for name, required, wants_bytes in wants.keywords:
        if name in attrs:
            keywords[name] = attrs[name] if wants_bytes else _decoded(attrs[name])
        elif required:
            raise GraphError(f"attribute {name!r} is missing")
    for name in wants.extras:
        keywords[name] = node.op if name == "op" else node if name == "node" else make_context()
    call = functools.partial(kernel, **keywords) if keywords else kernel
    groups = form.groups
    if groups is None:
        return call

    def call_with_lists(*inputs: Any) -> Any:
        flat = list(inputs)
        return call(*[flat[group] for group in groups])

    return call_with_lists


def on_contiguous_inputs(call: Kernel) -> Kernel:
    """NumPy's rounding depends on how an array lies in memory, and the reference's answers must not."""
    return lambda *inputs: call(*[x if x.flags.c_contiguous else x.copy() for x in inputs])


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
        error.calls.append(where)
        return error
    reason = str(error) if isinstance(error, GraphError) else f"{type(error).__name__}: {error}"
    if inputs:
        more = ", ..." if len(inputs) > _SHOWN_INPUTS else ""
        where += f", with inputs {', '.join(map(describe_value, inputs[:_SHOWN_INPUTS]))}{more}"
    kind = type(error) if isinstance(error, RunError) else CheckFailedError if node.op in _CHECK_OPS else RunError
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
def _evaluator(kernel: Kernel, op: str, attrs: Attrs) -> _Evaluator:
    form = form_of(op_signature(op), attrs)
    call = None if "node" in _wants(kernel).extras else bind(kernel, Node("", op, attrs=attrs), form, _no_context)
    return _Evaluator(form, call, numpy_dtypes(form.input_dtypes), numpy_dtypes(form.output_dtypes))


def evaluate(node: Node, inputs: Sequence[Array]) -> list[Array]:
    """Run one stateless node with its reference kernel. The results may be views of the inputs, or read-only."""
    kernel = reference_kernel(node.op)
    if kernel is None:
        raise MissingKernelError([node.op], f"node {node.name!r:.200}")
    try:
        # A constant stays out of the cache, which would keep its weights alive.
        prepare = _evaluator.__wrapped__ if node.op == "Const" else _evaluator
        form, call, input_dtypes, output_dtypes = prepare(kernel, node.op, node.attrs)
        if input_dtypes is not None and tuple([each.dtype for each in inputs]) != input_dtypes:
            raise GraphError(f"its inputs must be ({', '.join(map(str, input_dtypes[:_SHOWN_INPUTS]))})")
        with np.errstate(all="ignore"):
            result = on_contiguous_inputs(call or bind(kernel, node, form, _no_context))(*inputs)
        return checked_outputs(result, output_dtypes)
    except Exception as error:
        failure = located(error, node, f"node {node.name!r:.200} ({node.op})", inputs)
        raise failure from failure.__cause__
