"""Optimiser steps.

A rule takes the values of the variables and the other inputs, in the op's order, and gives the variables' new
values. It serves the op's four forms: through references or resource handles, and dense or on some rows.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from graphdef.interp.kernels._common import require, require_rank, widened
from graphdef.interp.kernels._state import result_of_update, variable_of
from graphdef.interp.kernels.index import check_indices
from graphdef.interp.registry import kernel
from graphdef.interp.values import Variable
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.signatures import op_names, op_signature

Values: TypeAlias = tuple[Array, ...]
Rule: TypeAlias = Callable[..., Values]

_FORMS = ("Apply", "ResourceApply", "SparseApply", "ResourceSparseApply")
_SWITCHES = ("use_nesterov", "update_slots", "multiply_linear_by_lr")


def optimizer(name: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        @kernel(*(form + name for form in _FORMS if form + name in op_names()))
        def step(*inputs: Any, op: str, **attrs: Any) -> Variable | None:
            switches = {key: attrs[key] for key in _SWITCHES if key in attrs}
            _apply(rule, op, inputs, switches)
            return result_of_update(inputs[0])

        return rule

    return register


def _apply(rule: Rule, op: str, inputs: Sequence[Any], switches: dict[str, bool]) -> None:
    signature = op_signature(op)
    assert signature is not None
    count = sum(arg.is_ref or arg.type.name == "resource" for arg in signature.inputs)
    others = {arg.name: value for arg, value in zip(signature.inputs[count:], inputs[count:], strict=True)}
    indices, grad_name = others.pop("indices", None), "grad" if "grad" in others else "delta"
    grad = others[grad_name]
    variables = [variable_of(handle, grad) for handle in inputs[:count]]
    for name in others.keys() - {grad_name}:
        require_rank(others[name], 0, name)
    _check_ranges(op, others, allows_zero_rate=switches.get("multiply_linear_by_lr", False))

    def update(values: Sequence[Array], gradient: Array) -> list[Array]:
        results = rule(*map(widened, (*values, *{**others, grad_name: gradient}.values())), **switches)
        return [np.asarray(result, grad.dtype) for result in results]

    with variables[0].lock:
        values = [variable.read() for variable in variables]
        require(len({value.shape for value in values}) == 1, "the variable and its slots must have one shape")
        shape = values[0].shape if indices is None else (*indices.shape, *values[0].shape[1:])
        require(grad.shape == shape, f"the gradient must have shape {list(shape)}, not {list(grad.shape)}")
        updated = update(values, grad) if indices is None else _update_rows(update, values, grad, indices)
        for variable, value in zip(variables, updated, strict=True):
            variable.write(value)


def _check_ranges(op: str, given: dict[str, Array], *, allows_zero_rate: bool) -> None:
    """Only these few kernels of TensorFlow's look at their hyperparameters."""
    if "ProximalAdagrad" in op or "SparseApplyFtrl" in op:
        require(given["lr"] > 0 or (allows_zero_rate and given["lr"] == 0), "lr must be positive")
        for name in ("l1", "l2", "l2_shrinkage"):
            require(given.get(name, 0) >= 0, f"{name} must not be negative")
        require(given.get("lr_power", 0) <= 0, "lr_power must not be positive")


def _update_rows(
    update: Callable[[Sequence[Array], Array], list[Array]], values: list[Array], grad: Array, indices: Array
) -> list[Array]:
    require_rank(indices, 1, "indices")
    require(values[0].ndim, "the variable must have rank 1 or more")
    check_indices(indices, len(values[0]))
    targets = [value.copy() for value in values]
    for chosen in _rounds(indices):
        rows = indices[chosen]
        for target, result in zip(targets, update([target[rows] for target in targets], grad[chosen]), strict=True):
            target[rows] = result
    return targets


def _rounds(indices: Array) -> Iterator[Array]:
    """Positions in groups without a repeated index. A row that is named twice takes two steps, in order."""
    order = np.argsort(indices, kind="stable")
    repeats = np.arange(len(order)) - np.searchsorted(indices[order], indices[order])
    by_round = order[np.argsort(repeats, kind="stable")]
    yield from np.split(by_round, np.cumsum(np.bincount(repeats))[:-1])


@optimizer("GradientDescent")
def gradient_descent(var: Array, lr: Array, grad: Array) -> Values:
    return (var - grad * lr,)


@optimizer("ProximalGradientDescent")
def proximal_gradient_descent(var: Array, lr: Array, l1: Array, l2: Array, grad: Array) -> Values:
    moved = var - grad * lr
    shrunk = np.sign(moved) * np.maximum(np.abs(moved) - lr * l1, 0) if l1 > 0 else moved
    return (shrunk / (1 + l2 * lr),)


@optimizer("Momentum")
def momentum(var: Array, accum: Array, lr: Array, grad: Array, momentum: Array, *, use_nesterov: bool) -> Values:
    accum = accum * momentum + grad
    return var - (grad * lr + accum * momentum * lr if use_nesterov else accum * lr), accum


@optimizer("KerasMomentum")
def keras_momentum(var: Array, accum: Array, lr: Array, grad: Array, momentum: Array, *, use_nesterov: bool) -> Values:
    accum = accum * momentum - grad * lr
    return var + (accum * momentum - grad * lr if use_nesterov else accum), accum


@optimizer("Adagrad")
def adagrad(var: Array, accum: Array, lr: Array, grad: Array, *, update_slots: bool) -> Values:
    return adagrad_v2(var, accum, lr, np.zeros_like(lr), grad, update_slots=update_slots)


@optimizer("AdagradV2")
def adagrad_v2(var: Array, accum: Array, lr: Array, epsilon: Array, grad: Array, *, update_slots: bool) -> Values:
    accum = accum + grad * grad if update_slots else accum
    return var - grad * lr / (np.sqrt(accum) + epsilon), accum


@optimizer("ProximalAdagrad")
def proximal_adagrad(var: Array, accum: Array, lr: Array, l1: Array, l2: Array, grad: Array) -> Values:
    accum = accum + grad * grad
    return *proximal_gradient_descent(var, lr / np.sqrt(accum), l1, l2, grad), accum


@optimizer("AdagradDA")
def adagrad_dual_averaging(
    var: Array, total: Array, squares: Array, grad: Array, lr: Array, l1: Array, l2: Array, step: Array
) -> Values:
    total, squares, steps = total + grad, squares + grad * grad, step.item()
    shrunk = np.sign(total) * np.maximum(np.abs(total) - l1 * steps, 0) if l1 > 0 else total
    return -lr * shrunk / (l2 * steps * lr + np.sqrt(squares)), total, squares


@optimizer("Adadelta")
def adadelta(var: Array, accum: Array, moves: Array, lr: Array, rho: Array, epsilon: Array, grad: Array) -> Values:
    accum = accum * rho + grad * grad * (1 - rho)
    move = np.sqrt(moves + epsilon) / np.sqrt(accum + epsilon) * grad
    return var - move * lr, accum, moves * rho + move * move * (1 - rho)


@optimizer("Adam")
def adam(var: Array, m: Array, v: Array, *others: Array, use_nesterov: bool) -> Values:
    beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad = others
    m, v = m + (grad - m) * (1 - beta1), v + (grad * grad - v) * (1 - beta2)
    rate = lr * np.sqrt(1 - beta2_power) / (1 - beta1_power)
    direction = grad * (1 - beta1) + beta1 * m if use_nesterov else m
    return var - direction * rate / (np.sqrt(v) + epsilon), m, v


@optimizer("AdamWithAmsgrad")
def amsgrad(var: Array, m: Array, v: Array, peak: Array, *others: Array) -> Values:
    beta1_power, beta2_power, lr, _, _, epsilon, _ = others
    _, m, v = adam(var, m, v, *others, use_nesterov=False)
    peak, rate = np.maximum(peak, v), lr * np.sqrt(1 - beta2_power) / (1 - beta1_power)
    return var - m * rate / (np.sqrt(peak) + epsilon), m, v, peak


@optimizer("AdaMax")
def adamax(var: Array, m: Array, v: Array, *others: Array) -> Values:
    beta1_power, lr, beta1, beta2, epsilon, grad = others
    m, v = m + (grad - m) * (1 - beta1), np.maximum(beta2 * v, np.abs(grad))
    return var - lr / (1 - beta1_power) * (m / (v + epsilon)), m, v


@optimizer("RMSProp")
def rms_prop(var: Array, ms: Array, mom: Array, *others: Array) -> Values:
    lr, rho, momentum, epsilon, grad = others
    ms = ms + (grad * grad - ms) * (1 - rho)
    mom = mom * momentum + grad * lr / np.sqrt(ms + epsilon)
    return var - mom, ms, mom


@optimizer("CenteredRMSProp")
def centered_rms_prop(var: Array, mg: Array, ms: Array, mom: Array, *others: Array) -> Values:
    lr, rho, momentum, epsilon, grad = others
    mg, ms = mg + (grad - mg) * (1 - rho), ms + (grad * grad - ms) * (1 - rho)
    mom = mom * momentum + grad * lr / np.sqrt(ms - mg * mg + epsilon)
    return var - mom, mg, ms, mom


@optimizer("Ftrl")
def ftrl(var: Array, accum: Array, linear: Array, *others: Array, multiply_linear_by_lr: bool) -> Values:
    *leading, power = others
    return ftrl_v2(
        var, accum, linear, *leading, np.zeros_like(power), power, multiply_linear_by_lr=multiply_linear_by_lr
    )


@optimizer("FtrlV2")
def ftrl_v2(var: Array, accum: Array, linear: Array, *others: Array, multiply_linear_by_lr: bool) -> Values:
    grad, lr, l1, l2, shrinkage, power = others
    grown = accum + grad * grad
    outer, inner = (lr, 1) if multiply_linear_by_lr else (1, lr)
    linear = linear + (grad + 2 * shrinkage * var) * outer - (grown**-power - accum**-power) / inner * var
    quadratic = grown**-power / inner + 2 * l2 * outer
    return np.where(np.abs(linear) > l1 * outer, (l1 * outer * np.sign(linear) - linear) / quadratic, 0), grown, linear


@optimizer("AddSign")
def add_sign(var: Array, m: Array, lr: Array, alpha: Array, decay: Array, beta: Array, grad: Array) -> Values:
    m = m * beta + grad * (1 - beta)
    return var - lr * (alpha + decay * np.sign(grad) * np.sign(m)) * grad, m


@optimizer("PowerSign")
def power_sign(var: Array, m: Array, lr: Array, log_base: Array, decay: Array, beta: Array, grad: Array) -> Values:
    m = m * beta + grad * (1 - beta)
    return var - lr * np.exp(log_base * decay * np.sign(grad) * np.sign(m)) * grad, m
