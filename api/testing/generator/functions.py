"""Calls, and control flow through functions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphdef.ir.analysis.lowering import LOWER_CONTROL_FLOW
from graphdef.ir.analysis.reachability import without_dead_nodes, without_unused_functions
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import DType
from graphdef.ir.refs import make_ref
from graphdef.testing.generator.constants import constant
from graphdef.testing.generator.draft import FLOATS, SIGNED, Draft, Drawn, Wish, require
from graphdef.testing.generator.elementwise import arithmetic_op, either_way, unary
from graphdef.testing.generator.moves import move

_CALLS = "PartitionedCall StatefulPartitionedCall"


class Body(Draft):
    """A function in the making. Whatever it takes from outside joins `arguments`, which its siblings share."""

    def __init__(self, outer: Draft, arguments: list[Drawn]) -> None:
        require(outer.depth < 2)
        super().__init__(outer.shared, Builder(), self._capture, outer.depth + 1)
        self._outer, self._arguments = outer, arguments
        self.parameters: list[Drawn] = []
        self._declare()
        self.values += [value for value in self.parameters if value.dtype is not DType.resource]

    def _declare(self) -> None:
        for argument in self._arguments[len(self.parameters) :]:
            self.parameters.append(argument.renamed(self.build.placeholder("x", argument.dtype)))

    def _capture(self, wish: Wish) -> Drawn:
        self._arguments.append(self._outer.source(wish))
        self._declare()
        return self.parameters[-1]

    def close(self, results: Sequence[Drawn], *, carried: bool = False, **attrs: Any) -> FunctionRef:
        """Add the function to the library. With `carried`, it also gives back its later arguments, as loops must."""
        self._declare()
        results = [*results, *self.parameters[len(results) :]] if carried else results
        outputs = {f"out{index}": value.ref for index, value in enumerate(results)}
        outputs |= {f"effect{index}": name for index, name in enumerate(self.effects)}
        body = self.build.graph([value.ref for value in self.parameters], outputs)
        self.shared.function_count += 1
        name = f"function{self.shared.function_count}"
        return self._outer.build.function(name, without_unused_functions(without_dead_nodes(body)), **attrs)


def outputs_like(ref: str, values: Sequence[Drawn]) -> list[Drawn]:
    return [value.renamed(make_ref(ref, port)) for port, value in enumerate(values)]


def call(draft: Draft, function: FunctionRef, arguments: list[Drawn], **options: Any) -> str:
    if draft.choose.chance(0.3):
        return draft.emit(function.name, *arguments, name="call", **options)
    is_stateful = draft.build.graph().functions[function.name].signature.is_stateful
    op = draft.pick_op("StatefulPartitionedCall" if is_stateful else _CALLS)
    return draft.emit(op, arguments, f=function, name="call", **options)


def same_shaped(draft: Draft, x: Drawn) -> Drawn:
    """A result with the type and shape of `x`, as the branches of a conditional and the turns of a loop need."""
    choose = draft.choose
    fitting = [value for value in draft.grow(choose.below(2)) if (value.dtype, value.shape) == (x.dtype, x.shape)]
    if fitting:
        return either_way(draft, arithmetic_op(draft, x), x, fitting[-1])
    if choose.chance(0.35):
        return unary(draft, x)
    other = constant(draft, x.dtype) if choose.chance(0.7) else draft.shaped(x.dtype, x.shape)
    return either_way(draft, arithmetic_op(draft, x), x, other)


def predicate(draft: Draft) -> Drawn:
    """A scalar truth value: an input, a constant, or computed."""
    choose = draft.choose
    if choose.chance(0.4):
        return draft.const(choose.chance(), DType.bool)
    if choose.chance(0.8):
        flag = draft.shaped(DType.bool, ())
        return draft.op("LogicalNot", flag) if choose.chance(0.2) else flag
    return draft.op("Less", draft.shaped(DType.float32, ()), constant(draft, DType.float32))


@move(22, _CALLS)
def function_call(draft: Draft) -> list[Drawn]:
    choose, x = draft.choose, draft.operand(SIGNED)
    arguments = [x, draft.shaped(x.dtype, x.shape)] if choose.chance() else [x]
    body = Body(draft, arguments)
    results = body.grow(choose.pick((1, 1, 2)))[-3:]
    if len(arguments) > 1 and choose.chance(0.4):
        results.append(body.op(body.pick_op("Sub Sub Mul AddV2"), *body.parameters[:2]))
    if choose.chance(0.2):
        results.append(choose.pick([*body.parameters, *results]))
    require(results)
    inner_names = [step.node.name for step in body.steps]
    results = choose.shuffled(results)
    function = body.close(results, **({"_noinline": True} if choose.chance(0.08) else {}))
    name = call(draft, function, arguments)
    outputs = outputs_like(name, results)
    if choose.chance(0.25):
        again = [draft.shaped(x.dtype, x.shape), *arguments[1:]]
        outputs += outputs_like(call(draft, function, again), results)
    if inner_names and choose.chance(0.35):
        # The name that a careless inliner would give to one of the body's nodes.
        clash = f"{name}{choose.pick('//_')}{choose.pick(inner_names)}"
        outputs.append(draft.op(draft.pick_op("Neg Square"), x, name=clash))
    return outputs


@move(4, _CALLS)
def lookalike_functions(draft: Draft) -> list[Drawn]:
    """Two functions that are the same, or differ in one constant, one attribute or the order of their results."""
    choose, x = draft.choose, draft.operand(FLOATS)
    op, outputs = arithmetic_op(draft, x), []
    for number, alpha, flipped in (
        (2, 0.1, False),
        (choose.pick((2, 2, 3)), choose.pick((0.1, 0.1, 2)), choose.chance(0.3)),
    ):
        body = Body(draft, [x])
        first = body.op(op, body.parameters[0], body.const(number, x.dtype))
        results = [first, body.op("LeakyRelu", first, alpha=alpha)][:: -1 if flipped else 1]
        outputs += outputs_like(call(draft, body.close(results), [x]), results)[:1]
    return outputs


def _branches(draft: Draft, count: int) -> tuple[list[Drawn], list[FunctionRef], list[list[Drawn]]]:
    """The arguments, the functions, and what each of them gives."""
    choose, arguments = draft.choose, [draft.operand(SIGNED)]
    width, is_ragged = choose.pick((1, 1, 1, 2)), choose.chance(0.1)
    drafts = []
    for _ in range(count):
        body = Body(draft, arguments)
        x = body.parameters[0]
        results = [x if choose.chance(0.15) else same_shaped(body, x) for _ in range(width)]
        drafts.append((body, results))
    if is_ragged:
        results[0] = body.op("ExpandDims", results[0], 0)
    return arguments, [body.close(results) for body, results in drafts], [results for _, results in drafts]


def control_flow(draft: Draft, op: str, functions: Sequence[FunctionRef], *inputs: Any, **options: Any) -> str:
    """An If, a Case or a While of these functions. Most ask to be lowered, as those from TensorFlow's Python do."""
    library = draft.build.graph().functions
    keys = ("cond", "body") if op == "While" else ("then_branch", "else_branch")
    named: dict[str, Any] = {"branches": functions} if op == "Case" else dict(zip(keys, functions, strict=True))
    lowering = {LOWER_CONTROL_FLOW: True} if draft.choose.chance(0.7) else {}
    op = draft.pick_op(op if any(library[f.name].signature.is_stateful for f in functions) else f"{op} Stateless{op}")
    return draft.emit(op, *inputs, **named, **lowering, **options)


@move(8, "If StatelessIf")
def conditional(draft: Draft) -> list[Drawn]:
    arguments, functions, results = _branches(draft, 2)
    # Any tensor will do: a number counts if it is not zero, and an array if it is not empty.
    odd = draft.choose.chance(0.2)
    flag = constant(draft, draft.choose.pick(SIGNED), draft.choose.pick(((), (1,), (0,)))) if odd else predicate(draft)
    name = control_flow(draft, "If", functions, flag, arguments)
    return outputs_like(name, results[0 if (flag.array.size if flag.rank else flag.array) else 1])


@move(4, "Case StatelessCase")
def case(draft: Draft) -> list[Drawn]:
    choose = draft.choose
    arguments, functions, results = _branches(draft, choose.pick((2, 2, 3)))
    index = draft.const(choose.between(-2, 3)) if choose.chance(0.7) else draft.fresh(DType.int32, (), 4)
    name = control_flow(draft, "Case", functions, index, arguments)
    return outputs_like(name, results[int(index.array) if 0 <= index.array < len(results) else -1])


def trip_count(draft: Draft) -> Drawn:
    return draft.const(draft.choose.pick((2, 3, 0, 1))) if draft.choose.chance(0.7) else draft.fresh(DType.int32, (), 4)


def loop(draft: Draft, carried: list[Drawn], turn: Callable[[Body], list[Drawn]], trips: Drawn) -> list[Drawn]:
    """A While over `carried`. The body's first parameter counts down, and `turn` gives the next values of the rest."""
    arguments = [trips, *carried]
    body = Body(draft, arguments)
    del body.values[0]
    results = [body.op("Sub", body.parameters[0], body.const(1)), *turn(body)]
    test = Body(draft, arguments)
    verdict = test.op("Greater", test.parameters[0], test.const(0))
    functions = [test.close([verdict]), body.close(results, carried=True)]
    name = control_flow(draft, "While", functions, arguments)
    return outputs_like(name, results)[1:]


@move(7, "While StatelessWhile")
def while_loop(draft: Draft) -> list[Drawn]:
    choose, x = draft.choose, draft.operand(SIGNED, 0, 3)
    start = constant(draft, x.dtype, x.shape) if choose.chance(0.3) else x
    if choose.chance(0.3):
        # The two swap places, so neither is as invariant as it looks.
        pair = [start, draft.shaped(x.dtype, x.shape)]
        return loop(draft, pair, lambda body: [body.parameters[2], body.parameters[1]], trip_count(draft))
    if x.rank and choose.chance(0.15):
        (grown,) = loop(draft, [x], _doubled, draft.const(2))
        return [Drawn(grown.ref, np.concatenate([x.array] * 4), x.dtype)]
    return loop(draft, [start], lambda body: [same_shaped(body, body.parameters[1])], trip_count(draft))


def _doubled(body: Body) -> list[Drawn]:
    """A turn that changes the shape of what the loop carries."""
    return [body.op("ConcatV2", [body.parameters[1]] * 2, 0)]
