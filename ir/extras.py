"""Optional dependencies."""

import importlib
from types import ModuleType

from graphdef.ir.errors import GraphError


class MissingExtraError(GraphError, ImportError):
    """A feature needs a package that is not installed."""


def import_extra(module: str, *, extra: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the package {module}. Install graphdef with its extra {extra!r}: graphdef[{extra}]"
        ) from error
