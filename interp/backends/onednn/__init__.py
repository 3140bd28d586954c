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
from graphdef.interp.backends.onednn.locating import candidates, missing
from graphdef.interp.program import Context
from graphdef.interp.steps import Block, Executable, Loop, Plan, Step
from graphdef.ir.dtypes import Array

NAME = "onednn"

_KERNEL_OPS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative", "AvgPool", "AvgPool3D", "MaxPool", "MaxPool3D")
_HEAVY_OPS = ("Conv", "Pool", "MatMul", "Einsum")
# A plan whose only heavy steps are products with weights of this size is left to NumPy, whose calls cost less.
_FEW_WEIGHTS = 1 << 17
# By the time that NumPy has done this many multiplications, loading the library and compiling begin to pay.
_WORK_THAT_PAYS = 200_000_000


def load() -> Backend:
    """Asked for by name, it uses the library from the first run on. Chosen by "auto", it waits until that pays."""
    if not any(candidates()):
        raise missing()
    patiently, at_once = (functools.partial(_compile, least_work=work) for work in (_WORK_THAT_PAYS, 0))
    patient = Backend(NAME, fallback=NUMPY, passes=NUMPY.passes, lazy=True, priority=20, compile_plan=patiently)
    return evolve(patient, kernels=dict.fromkeys(_KERNEL_OPS, _kernel), compile_plan=at_once, when_automatic=patient)


def _kernel(*inputs: Array, context: Context) -> Any:
    from graphdef.interp.backends.onednn.kernels import run_node

    return run_node(context.node.op, context.graph.attrs_of(context.node), inputs)


def _compile(plan: Plan, *, least_work: int) -> Executable:
    if not any(_may_be_heavy(plan, step) for step in plan.block.steps):
        return NUMPY.executable(plan)
    from graphdef.interp.backends.onednn.specializing import Specializer

    block = Block(plan.block.scope, list(map(_unclaimed, plan.block.steps)), set(plan.results))
    return Specializer(Plan(block, plan.template, plan.constants, plan.results, plan.indirect), NUMPY, least_work)


def _unclaimed(step: Step | Loop) -> Step | Loop:
    """What ends up in no region is compiled faster by "numpy" than `_kernel` runs it."""
    if isinstance(step, Step) and step.backend == NAME:
        step = copy.copy(step)
        step.backend = REFERENCE.name
    return step


def _may_be_heavy(plan: Plan, step: Step | Loop) -> bool:
    op = step.node.op
    if not isinstance(step, Step) or not any(word in op for word in _HEAVY_OPS):
        return False
    weights = plan.template[step.inputs[1]] if "MatMul" in op and len(step.inputs) > 1 else None
    return weights is None or weights.size > _FEW_WEIGHTS
