"""Targets by name."""

import pkgutil

from graphdef.ir.errors import GraphError, did_you_mean, listed
from graphdef.ir.importing import import_named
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
    try:
        found = pkgutil.resolve_name(path) if target in _BUILT_IN else import_named(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise GraphError(f"cannot find the target {target!r}: {error}") from None
    if not isinstance(found, Target):
        raise GraphError(f"{target!r} is {found!r:.80}, not a Target")
    return found
