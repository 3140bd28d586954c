"""Opening images with Pillow, which is optional."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from graphdef.ir.errors import GraphError
from graphdef.ir.extras import import_extra
from graphdef.ir.limits import check_tensor_bytes

_BYTES_PER_PIXEL = 4


def pillow(kind: str) -> ModuleType:
    return import_extra("PIL.Image", extra="images", purpose=f"A {kind} image")


@contextmanager
def opened(contents: bytes, kind: str) -> Iterator[Any]:
    """The image, not yet decoded. Only the reader of that one format gets to see the bytes."""
    module = pillow(kind)
    try:
        with module.open(io.BytesIO(contents), formats=[kind]) as image:
            check_tensor_bytes(image.width * image.height * _BYTES_PER_PIXEL)
            yield image
    except module.UnidentifiedImageError:
        raise GraphError(f"the header of the {kind} image is damaged") from None
    except (OSError, SyntaxError, EOFError, module.DecompressionBombError) as error:
        raise GraphError(f"the {kind} image cannot be decoded: {error}") from None
