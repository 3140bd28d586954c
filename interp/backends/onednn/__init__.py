"""The "onednn" backend, which hands whole stretches of a plan to the oneDNN library and the rest to "numpy".

`tracing` learns shapes, `partition` finds the stretches, and `translation` writes them as `operations`. Those go
through `fusion` and `lowering` to become `routines` of native calls. None of it is imported until it is needed.
"""

import copy
import functools
from typing import Any

from attrs import evolve

from graphdef.interp.backend import REFERENCE, Backend
from graphdef.interp.backends.numpy import NUMPY
from graphdef.interp.backends.onednn.locating import NAME, candidates, missing
from graphdef.interp.partition import with_steps
from graphdef.interp.program import Context
from graphdef.interp.steps import Executable, Loop, Plan, Step, all_steps
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.traits import CONVOLUTIONS, POOLS, WHILES

_HEAVY_OPS = ("Conv", "Pool", "MatMul", "Einsum")
# A plan whose only heavy steps are products with weights of this size is left to NumPy, whose calls cost less.
_FEW_WEIGHTS = 1 << 17


def load() -> Backend:
    """Asked for by name, it uses the library from the first run on. Chosen by "auto", it waits until that pays."""
    if not any(candidates()):
        raise missing()
    patiently, at_once = (functools.partial(_compile, eager=eager) for eager in (False, True))
    patient = Backend(NAME, fallback=NUMPY, passes=NUMPY.passes, lazy=True, priority=20, compile_plan=patiently)
    return evolve(
        patient, kernels=dict.fromkeys(CONVOLUTIONS | POOLS, _kernel), compile_plan=at_once, when_automatic=patient
    )


def _kernel(*inputs: Array, context: Context) -> Any:
    from graphdef.interp.backends.onednn.kernels import run_node

    return run_node(context.node.op, context.graph.attrs_of(context.node), inputs)


def _compile(plan: Plan, *, eager: bool) -> Executable:
    steps = [_as_lstm(plan, step, eager) or _reassigned(step) for step in plan.block.steps]
    if steps != list(plan.block.steps):
        plan = with_steps(plan, steps)
    if not any(_may_be_heavy(plan, step) for step in steps):
        return NUMPY.executable(plan)
    from graphdef.interp.backends.onednn.specializing import NativeSpecializer

    return NativeSpecializer(plan, NUMPY, eager=eager)


def _as_lstm(plan: Plan, step: Step | Loop, eager: bool) -> Step | None:
    if not isinstance(step, Step) or step.node.op not in WHILES or step.backend != REFERENCE.name:
        return None
    from graphdef.interp.backends.onednn.recurrence import lstm_step

    return lstm_step(plan, step, NUMPY, eager=eager)


def _reassigned(step: Step | Loop) -> Step | Loop:
    """The backend "numpy" compiles the steps that no other has claimed.

    It should have those that end up in no region, which it runs faster than `_kernel` does. It should not have a loop
    that holds such steps, as it would compile the body itself and call `_kernel` from there.
    """
    if not isinstance(step, Step) or not (step.backend == NAME or _is_loop_of_kernels(step)):
        return step
    changed = copy.copy(step)
    changed.backend = REFERENCE.name if step.backend == NAME else NAME
    return changed


def _is_loop_of_kernels(step: Step) -> bool:
    if step.node.op not in WHILES or step.backend != REFERENCE.name:
        return False
    body = step.context(step.node).function(step.node.attrs["body"])
    return any(inner.backend == NAME for inner in all_steps(body.plan().block))


def _may_be_heavy(plan: Plan, step: Step | Loop) -> bool:
    op = step.node.op
    if not isinstance(step, Step) or not any(word in op for word in _HEAVY_OPS):
        return False
    weights = plan.template[step.inputs[1]] if "MatMul" in op and len(step.inputs) > 1 else None
    return weights is None or weights.size > _FEW_WEIGHTS
