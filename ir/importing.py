"""Finding what a user names as "module:name"."""

import os
import pkgutil
import sys
from typing import Any


def import_named(name: str) -> Any:
    """The module may be in the current folder, where an installed script, unlike `python -m`, does not look."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    return pkgutil.resolve_name(name)
