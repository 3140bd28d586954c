"""Immutable containers."""

import struct
from collections.abc import Hashable
from typing import Any, NoReturn, TypeVar

import attrs

K = TypeVar("K")
V = TypeVar("V")

_double_bits = struct.Struct("<d").pack


def exact_key(value: Any) -> Hashable:
    """A stand-in that tells 1 from 1.0 from True, and 0.0 from -0.0, and makes NaN equal itself."""
    kind = type(value)
    if kind is tuple:
        return tuple(map(exact_key, value))
    if kind is float:
        return (float, _double_bits(value))
    if kind is bool:
        return (bool, value)
    return value  # type: ignore[no-any-return]


class FrozenDict(dict[K, V]):
    """A read-only, hashable dict, which reads at a dict's speed. Equality ignores order and compares floats by bits."""

    __slots__ = ("_key",)
    _key: frozenset[tuple[K, Hashable]]

    def _exact(self) -> frozenset[tuple[K, Hashable]]:
        try:
            return self._key
        except AttributeError:
            self._key = frozenset([(key, exact_key(value)) for key, value in self.items()])
            return self._key

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._exact())

    def __eq__(self, other: object) -> bool:
        if isinstance(other, FrozenDict):
            return self is other or self._exact() == other._exact()
        return dict.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else not equal

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("this mapping is read-only; edits return new objects")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse


EMPTY: FrozenDict[Any, Any] = FrozenDict()


def freeze(mapping: Any) -> FrozenDict[Any, Any]:
    return mapping if type(mapping) is FrozenDict else FrozenDict(mapping)


@attrs.frozen
class Message:
    """Protobuf fields that the IR carries along without a name of its own for them, so that saving loses nothing.

    `fields` goes by protobuf field name: a repeated field is a tuple, a map a FrozenDict, a message a Message.
    `unknown` holds the encoded fields that the schema lacks.
    """

    fields: FrozenDict[str, Any] = attrs.field(default=EMPTY, converter=freeze)
    unknown: bytes = b""
