"""Control flow with Switch and Merge."""

from graphdef.ir.refs import make_ref
from graphdef.testing.generator.constants import constant
from graphdef.testing.generator.draft import SIGNED, Draft, Drawn, Wish, require
from graphdef.testing.generator.functions import predicate, same_shaped, trip_count
from graphdef.testing.generator.moves import move


def _branch(outer: Draft, flag: Drawn, switch: str, port: int, x: Drawn) -> Drawn:
    """What one side of a conditional gives. Its constants hang on an Identity of the Switch, as TensorFlow's do."""
    choose = outer.choose

    def capture(wish: Wish) -> Drawn:
        value = outer.source(wish)
        return value.renamed(make_ref(outer.emit("Switch", value, flag), port))

    taken = x.renamed(make_ref(switch, port))
    pivot = outer.emit("Identity", taken, name="pivot")
    side = Draft(outer.shared, outer.build, capture, depth=2, anchor=pivot)
    if choose.chance(0.3):
        # Both sides may well hold the same constant, each tied to its own pivot.
        result = side.const(1, x.dtype) if choose.chance(0.6) else constant(side, x.dtype)
        return side.op("Mul", result, side.const(2 + port, x.dtype)) if choose.chance(0.7) else result
    side.values.append(x.renamed(pivot) if choose.chance(0.3) else taken)
    return side.values[0] if choose.chance(0.15) else same_shaped(side, side.values[0])


@move(11, "Switch Merge")
def switch_and_merge(draft: Draft) -> list[Drawn]:
    require(draft.is_main)
    x, flag = draft.operand(SIGNED), predicate(draft)
    switch = draft.emit("Switch", x, flag)
    sides = {port: _branch(draft, flag, switch, port, x) for port in draft.choose.shuffled((0, 1))}
    merge = draft.emit("Merge", list(sides.values()))
    results = [sides[int(flag.array)].renamed(merge)]
    if draft.choose.chance(0.2):
        index = draft.const(list(sides).index(int(flag.array)))
        results.append(index.renamed(make_ref(merge, 1)))
    return results


@move(3, "Enter Exit LoopCond NextIteration Switch Merge")
def frame_loop(draft: Draft) -> Drawn:
    require(draft.is_main)
    x, trips, frame = draft.operand(SIGNED, 0, 3), trip_count(draft), draft.build.unique_name("frame")
    x = constant(draft, x.dtype, x.shape) if draft.choose.chance(0.25) else x

    def enter(value: Drawn, is_constant: bool = False) -> Drawn:
        return value.renamed(draft.emit("Enter", value, frame_name=frame, is_constant=is_constant))

    merges = [draft.emit("Merge", [enter(value)] * 2) for value in (trips, x)]
    zero = draft.build.const(0, control_inputs=[merges[0]])
    verdict = draft.emit("LoopCond", draft.emit("Greater", merges[0], zero))
    switches = [draft.emit("Switch", merge, verdict) for merge in merges]
    count = trips.renamed(draft.emit("Identity", make_ref(switches[0], 1)))
    body = Draft(draft.shared, draft.build, lambda wish: enter(draft.source(wish), True), depth=2, anchor=count.ref)
    body.values.append(x.renamed(draft.emit("Identity", make_ref(switches[1], 1))))
    results = body.op("Sub", count, body.const(1), control_inputs=()), same_shaped(body, body.values[0])
    for merge, result in zip(merges, results, strict=True):
        node = draft.build.nodes[merge]
        draft.build.add(node.replace(inputs=(node.inputs[0], draft.emit("NextIteration", result))))
    return x.renamed(draft.emit("Exit", switches[1]))
