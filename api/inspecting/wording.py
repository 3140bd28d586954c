"""Short text for names, types and attribute values. Names come from files, so they are escaped and cut."""

from typing import Any

from graphdef.ir.attributes import AttrPlaceholder, FunctionRef
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import format_dims
from graphdef.ir.tensor import Tensor
from graphdef.passes.shapes import Fact

_MOST_ITEMS = 8


def plain(text: str, most: int = 200) -> str:
    """One line of printable characters."""
    cut = text if len(text) <= most else f"{text[: most // 2 - 1]}...{text[2 - most // 2 :]}"
    return cut if cut.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in cut)


def format_fact(fact: Fact) -> str:
    return f"{fact.dtype or '?'}{format_dims(fact.shape)}"


def format_attr(value: Any) -> str:
    match value:
        case tuple():
            more = ", ..." if len(value) > _MOST_ITEMS else ""
            return f"[{', '.join(map(format_attr, value[:_MOST_ITEMS]))}{more}]"
        case bytes():
            return plain(repr(value[:200])[1:], 60)
        case float():
            return f"{value:.7g}"
        case FunctionRef():
            return f"@{plain(value.name)}"
        case AttrPlaceholder():
            return f"${plain(value.name)}"
        case Tensor():
            return _format_tensor(value)
    return plain(str(value))


def is_shown_in_full(value: Tensor) -> bool:
    """Whether `format_attr` tells more of a tensor than its type and shape."""
    try:
        return value.size <= _MOST_ITEMS and len(value.shape) <= 1
    except GraphError:
        return True


def _format_tensor(value: Tensor) -> str:
    try:
        if not is_shown_in_full(value):
            return f"{value.dtype}{format_dims(value.shape)}"
        items = value.array.tolist()
    except GraphError:
        return f"a malformed {value.dtype} tensor"
    return format_attr(tuple(items) if isinstance(items, list) else items)
