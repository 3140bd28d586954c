"""Every optimiser step, in each of its forms."""

import re

import numpy as np
from cases._scripts import Script, numbers

from graphdef.ir import DType
from graphdef.ir.ops.signatures import op_names, op_signature

SCALARS = {"lr_power": -0.4, "beta1_power": 0.81, "beta2_power": 0.9, "epsilon": 0.01, "l1": 1.5, "lr": 0.3}
SWITCHES = {"use_nesterov": True, "update_slots": False, "multiply_linear_by_lr": True}


def step(op, dtype=np.float32, indices=(2, 0, 2), rows=3, scalars=None, **attributes):
    script, inputs, variables = Script(), [], []
    for seed, arg in enumerate(op_signature(op).inputs):
        if arg.is_ref or arg.type is DType.resource:
            start = numbers(3, 2, seed=seed) * (0.1 if arg.name == "mg" else 1)
            variables.append(script.variable(start.astype(dtype), is_resource=not arg.is_ref))
            inputs.append(variables[-1])
        elif arg.name in ("grad", "delta"):
            inputs.append((numbers(rows, 2) - 5).astype(dtype))
        elif arg.name in ("indices", "global_step"):
            inputs.append(np.array(indices if arg.name == "indices" else 3, np.int64))
        else:
            inputs.append(np.array({**SCALARS, **(scalars or {})}.get(arg.name, 0.5 + seed / 40), dtype))
    getattr(script, op)(*inputs, **attributes)
    return script.case(op, *(script.read(variable, dtype) for variable in variables))


def cases():
    for op in filter(re.compile("(Resource)?(Sparse)?Apply").match, op_names()):
        signature = op_signature(op)
        yield step(op)
        for name in filter(signature.attr_specs.__contains__, SWITCHES):
            yield step(op, **{name: SWITCHES[name]})
        if op.startswith("Resource"):
            yield step(op, np.float64, scalars={"l1": 0, "lr_power": -0.5})
            yield step(op, rows=2)
    yield step("ResourceApplyAdam", np.float16)
    yield step("ResourceApplyGradientDescent", np.complex64)
    yield step("ResourceSparseApplyAdagrad", indices=(0, 1, 3))
    yield step("ResourceSparseApplyAdagrad", indices=(), rows=0)
    for name, value in [("lr", 0), ("l1", -1), ("l2", -1), ("lr_power", 1)]:
        for op in ("ApplyFtrl", "SparseApplyFtrl", "ApplyProximalAdagrad", "SparseApplyProximalAdagrad"):
            yield step(op, scalars={name: value})
    yield step("ResourceApplyMomentum", scalars={"lr": [1, 2]})
