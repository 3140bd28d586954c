"""Targets by name."""

import os
import pkgutil
import sys

from graphdef.ir.errors import GraphError, did_you_mean, listed
from graphdef.ir.ops.scoping import RegistrationError, put
from graphdef.targets.target import Target

_BUILT_IN = {"opencv": "graphdef.targets.opencv.table:OPENCV", "tf1.15": "graphdef.targets.tensorflow1.table:TF_1_15"}
_registered: dict[str, Target] = {}


def register_target(target: Target) -> Target:
    """Let a target be found by its name."""
    if target.name in _BUILT_IN:
        raise RegistrationError(f"the target {target.name!r} is built in. Give yours another name.")
    put(_registered, target.name, target)
    return target


def find_target(target: str | Target) -> Target:
    """The target of that name: "opencv", "tf1.15", a registered one, or "module:name" for one in your own module."""
    if isinstance(target, Target):
        return target
    if target in _registered:
        return _registered[target]
    path, names = _BUILT_IN.get(target, target), [*_BUILT_IN, *_registered]
    if ":" not in path:
        raise GraphError(f"no target is named {target!r}.{did_you_mean(target, names) or f' Try {listed(names)}.'}")
    if target not in _BUILT_IN and os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # An installed script, unlike `python -m`, does not look there.
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise GraphError(f"cannot find the target {target!r}: {error}") from None
    if not isinstance(found, Target):
        raise GraphError(f"{target!r} is {found!r:.80}, not a Target")
    return found
