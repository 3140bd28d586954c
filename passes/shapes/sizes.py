"""Sizes that may be unknown, and shapes made of them.

A size is an int, a `Symbol` (unknown, but equal to every other use of that symbol) or None (unknown).
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from graphdef.ir.errors import GraphError
from graphdef.ir.shape import Dims, format_dims

# NumPy's limit. A rank that a graph merely declares is not spelt out beyond it.
MAX_RANK = 64
_MAX_SIZE = 2**63 - 1
_MAX_FACTORS = 8

_serials = itertools.count(1)


class ShapeConflictError(GraphError):
    """Shapes on which a node fails whenever it runs."""


class Symbol(NamedTuple):
    """An unknown size: a positive coefficient times some unknown numbers, each named by a serial number."""

    coefficient: int
    factors: tuple[int, ...]

    def __repr__(self) -> str:
        names = [f"s{factor}" for factor in self.factors]
        return "*".join(names if self.coefficient == 1 else [str(self.coefficient), *names])


Size: TypeAlias = int | Symbol | None
Sizes: TypeAlias = tuple[Size, ...]


def fresh_factor() -> int:
    return next(_serials)


def fresh_symbol() -> Symbol:
    return Symbol(1, (next(_serials),))


def static(sizes: Sequence[Size] | None) -> Dims | None:
    """The sizes with None for each symbol."""
    return None if sizes is None else tuple([size if isinstance(size, int) else None for size in sizes])


def show(sizes: Sequence[Size] | None) -> str:
    return format_dims(static(sizes))


def unknown_sizes(rank: Size) -> Sizes | None:
    return (None,) * rank if isinstance(rank, int) and 0 <= rank <= MAX_RANK else None


def proven_equal(first: Size, second: Size) -> bool:
    return first is not None and first == second


def conflicting(first: Size, second: Size) -> bool:
    return isinstance(first, int) and isinstance(second, int) and first != second


def merge_size(first: Size, second: Size, what: str = "sizes") -> Size:
    """What is known of two sizes that must be equal."""
    if conflicting(first, second):
        raise ShapeConflictError(f"{what} must be equal, but are {first} and {second}")
    return second if first is None or isinstance(second, int) else first


def compatible(first: Sizes | None, second: Sizes | None) -> bool:
    if first is None or second is None:
        return True
    return len(first) == len(second) and not any(map(conflicting, first, second))


def merge(first: Sizes | None, second: Sizes | None, what: str = "shapes") -> Sizes | None:
    """What is known of two shapes that must be equal."""
    if first is None or second is None:
        return second if first is None else first
    if not compatible(first, second):
        raise ShapeConflictError(f"{what} must be equal, but are {show(first)} and {show(second)}")
    return tuple(map(merge_size, first, second))


def join(first: Sizes | None, second: Sizes | None) -> Sizes | None:
    """What is known of a shape that is one of the two."""
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple([a if a == b else None for a, b in zip(first, second, strict=True)])


def broadcast(first: Sizes | None, second: Sizes | None) -> Sizes | None:
    if first is None or second is None:
        return None
    result: list[Size] = []
    for a, b in itertools.zip_longest(reversed(first), reversed(second), fillvalue=1):
        if a == 1 or b == 1 or a == b:
            result.append(b if a == 1 else a)
        elif conflicting(a, b):
            raise ShapeConflictError(f"shapes {show(first)} and {show(second)} do not broadcast")
        else:
            result.append(a if isinstance(a, int) else b if isinstance(b, int) else None)
    return tuple(reversed(result))


def add(first: Size, second: Size) -> Size:
    if first == 0 or second == 0:
        return second if first == 0 else first
    if isinstance(first, int) and isinstance(second, int):
        return first + second
    if isinstance(first, Symbol) and isinstance(second, Symbol) and first.factors == second.factors:
        return _monomial(first.coefficient + second.coefficient, first.factors)
    return None


def subtract(first: Size, second: Size) -> Size:
    if proven_equal(first, second):
        return 0
    return add(first, -second) if isinstance(second, int) else None


def multiply(first: Size, second: Size) -> Size:
    if first == 0 or second == 0:
        return 0
    if first is None or second is None:
        return None
    (a, a_factors), (b, b_factors) = _terms(first), _terms(second)
    return _monomial(a * b, a_factors + b_factors)


def divide(size: Size, divisor: Size) -> Size:
    """The quotient, where `divisor` is a positive int that is proven to divide `size`."""
    if size is None or not isinstance(divisor, int) or divisor <= 0:
        return None
    coefficient, factors = _terms(size)
    return None if coefficient % divisor else _monomial(coefficient // divisor, factors)


def divide_evenly(size: Size, divisor: Size, what: str) -> Size:
    """The quotient of a division that must leave nothing over."""
    if isinstance(divisor, int) and (divisor <= 0 or (isinstance(size, int) and size % divisor)):
        raise ShapeConflictError(f"{what} is {size if isinstance(size, int) else '?'}, which {divisor} does not divide")
    return divide(size, divisor)


def product(sizes: Iterable[Size] | None) -> Size:
    if sizes is None:
        return None
    result: Size = 1
    for size in sizes:
        result = multiply(result, size)
    return result


def total(sizes: Iterable[Size]) -> Size:
    result: Size = 0
    for size in sizes:
        result = add(result, size)
    return result


def smaller(first: Size, second: Size) -> Size:
    if isinstance(first, int) and isinstance(second, int):
        return min(first, second)
    if (first == 0 and isinstance(second, Symbol)) or (second == 0 and isinstance(first, Symbol)):
        return 0
    return first if first == second else None


def _terms(size: int | Symbol) -> tuple[int, tuple[int, ...]]:
    return (size, ()) if isinstance(size, int) else size


def _monomial(coefficient: int, factors: tuple[int, ...]) -> Size:
    if abs(coefficient) > _MAX_SIZE or len(factors) > _MAX_FACTORS:
        return None
    if not factors:
        return coefficient
    return Symbol(coefficient, tuple(sorted(factors))) if coefficient > 0 else None
