"""Constants whose encodings differ only in their numbers, of which just the first need be decoded."""

from typing import NamedTuple

from graphdef.ir.attributes import Attrs
from graphdef.ir.frozen import EMPTY, FrozenDict, Message
from graphdef.ir.tensor import Tensor

# One number of these fields is stored as it is encoded, in one piece.
_WIDTHS = {"float_val": 4, "double_val": 8}


class Stencil(NamedTuple):
    """The encoded attributes of a node, around the numbers of its value. `field` is None for `tensor_content`."""

    before: bytes
    after: bytes
    field: str | None
    attrs: Attrs
    extras: Message | None

    def filled(self, encoded: bytes) -> tuple[Attrs, Message | None] | None:
        """The attributes and extras in another encoding of the same length, if it fits."""
        before, after, field, attrs, extras = self
        if not (encoded.startswith(before) and encoded.endswith(after)):
            return None
        like, numbers = attrs["value"], encoded[len(before) : len(encoded) - len(after)]
        content, packed = (numbers, EMPTY) if field is None else (b"", FrozenDict({field: numbers}))
        value = Tensor(like.dtype, like.declared_shape, content, packed, like.strings, like.extras)
        return FrozenDict(attrs, value=value), extras


def stencil_of(encoded: bytes, attrs: Attrs, extras: Message | None) -> Stencil | None:
    value = attrs.get("value")
    if type(value) is not Tensor or bool(value.content) + len(value.packed) != 1:
        return None
    field = next(iter(value.packed), None)
    numbers = value.content if field is None else value.packed[field]
    start = encoded.find(numbers)
    if (field is not None and len(numbers) != _WIDTHS.get(field)) or start != encoded.rfind(numbers):
        return None
    return Stencil(encoded[:start], encoded[start + len(numbers) :], field, attrs, extras)
