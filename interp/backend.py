"""Backends: kernels that override the reference's, and compilers of whole subgraphs."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, SupportsIndex

from attrs import field, frozen

from graphdef.interp.registry import KERNELS, Kernel
from graphdef.interp.steps import Executable, Plan, Step
from graphdef.ir.attributes import Attrs
from graphdef.ir.errors import GraphError, did_you_mean, listed
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.scoping import put

ENTRY_POINT_GROUP = "graphdef.backends"
# Like entry points, these are found by name: the last lies in a layer above this one.
_BUILT_IN = {
    "numpy": "graphdef.interp.backends.numpy",
    "onednn": "graphdef.interp.backends.onednn",
    "onnxruntime": "graphdef.targets.onnx.backend",
}


@frozen(eq=False)
class Backend:
    """A name, and kernels by op. What it lacks or declines goes to `fallback`, and in the end to the reference.

    It declines a node while planning if `accepts(node, attrs)` is false, and while running if the kernel returns
    `NotImplemented`. `passes` are those that it wants run on a graph first; if it is `lazy`, they wait until feeds of
    the same shapes come a second time. The backend "auto" is the one with the highest `priority` above 0.

    With `compile_subgraph`, the nodes that it accepts are gathered into graphs. That function gets each, and gives one
    from its feeds to its outputs, by public name. Either may decline with `NotImplemented`.

    The last two are for the backends of this package. `compile_plan` also serves the backends that fall back on this
    one, and `when_automatic` stands in for it where "auto" chooses it.
    """

    name: str
    kernels: Mapping[str, Kernel] = field(factory=dict, repr=False)
    accepts: Callable[[Node, Attrs], bool] | None = field(default=None, kw_only=True, repr=False)
    compile_subgraph: Callable[[Graph], Callable[[dict[str, Any]], Mapping[str, Any]]] | None = field(
        default=None, kw_only=True, repr=False
    )
    fallback: Backend | None = field(default=None, kw_only=True)
    passes: tuple[str | Callable[[Graph], Graph], ...] = field(default=(), kw_only=True)
    priority: int = field(default=0, kw_only=True)
    lazy: bool = field(default=False, kw_only=True)
    _compile_plan: Callable[[Plan], Executable] | None = field(default=None, kw_only=True, repr=False)
    _when_automatic: Backend | None = field(default=None, kw_only=True, repr=False)

    def executable(self, plan: Plan) -> Executable:
        """The fastest way that the backend knows to run a plan."""
        if self._compile_plan is not None:
            return self._compile_plan(plan)
        if self.compile_subgraph is None:
            return self._by_fallback(plan)
        from graphdef.interp.subgraphs import Delegation

        return Delegation(self.name, self._takes, self.compile_subgraph, self._by_fallback).executable(plan)

    def _by_fallback(self, plan: Plan) -> Executable:
        return plan if self.fallback is None else self.fallback.executable(plan)

    def _takes(self, step: Step) -> bool:
        """Its own kernels come before a subgraph, and so do the backends that fall back on this one."""
        if step.backend not in (REFERENCE.name, *(backend.name for backend in list(self.chain())[1:])):
            return False
        return self.accepts is None or self.accepts(step.node, step.context(step.node).graph.attrs_of(step.node))

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """An installed backend travels by its name."""
        if self is REFERENCE or (self.name in _loaders() and self is _backends.get(self.name)):
            return get_backend, (self.name,)
        return (get_backend, ("auto",)) if self is get_backend("auto") else object.__reduce_ex__(self, protocol)

    def chain(self) -> Iterator[Backend]:
        backend: Backend | None = self
        while backend is not None:
            yield backend
            backend = backend.fallback

    def has_kernel(self, op: str) -> bool:
        return any(op in backend.kernels for backend in self.chain()) or KERNELS.get(op) is not None

    def candidates(self, node: Node, attrs: Attrs) -> list[tuple[str, Kernel]]:
        """The kernels to try for a node, in order, each with its backend's name."""
        found = [
            (backend.name, backend.kernels[node.op])
            for backend in self.chain()
            if node.op in backend.kernels and (backend.accepts is None or backend.accepts(node, attrs))
        ]
        last = KERNELS.get(node.op)
        return found if last is None else [*found, (REFERENCE.name, last)]


REFERENCE = Backend("reference")

_backends = {REFERENCE.name: REFERENCE}


def register_backend(backend: Backend, *, override: bool = False) -> Backend:
    """Make a backend known by its name."""
    if backend.name in ("auto", REFERENCE.name):
        raise ValueError(f"the name {backend.name!r} is reserved")
    if backend.name in _backends and not override:
        raise ValueError(f"there is a backend named {backend.name!r} already. Pass override=True to replace it.")
    put(_backends, backend.name, backend)
    return backend


def get_backend(backend: str | Backend) -> Backend:
    """The backend of that name, or the best one for "auto"."""
    if isinstance(backend, Backend):
        return backend
    if backend == "auto":
        best = max(map(get_backend, available_backends()), key=lambda each: each.priority)
        return best._when_automatic or best
    if backend not in _backends:
        _backends[backend] = _load(backend)
    return _backends[backend]


def available_backends() -> list[str]:
    """The names of the backends that can be used here."""
    for name in _loaders():
        with contextlib.suppress(GraphError):  # It says why when it is asked for by name.
            get_backend(name)
    return list(_backends)


def _load(name: str) -> Backend:
    loaders = _loaders()
    if name not in loaders:
        known = sorted({"auto", *_backends, *loaders})
        raise GraphError(f"there is no backend {name!r}, only {listed(known)}.{did_you_mean(str(name), known)}")
    try:
        loaded = loaders[name]()
        backend = loaded if isinstance(loaded, Backend) or not callable(loaded) else loaded()
    except GraphError:
        raise
    except Exception as error:
        raise GraphError(f"the backend {name!r} cannot be loaded: {error}") from error
    if not isinstance(backend, Backend):
        raise GraphError(f"the entry point of the backend {name!r} gives a {type(backend).__name__}, not a Backend")
    return backend


@functools.cache
def _loaders() -> Mapping[str, Callable[[], object]]:
    """For each installed backend, a function that gives it, or gives a function that makes it."""
    built_in = {name: functools.partial(_load_built_in, name) for name in _BUILT_IN}
    if not any(map(_may_hold_backends, sys.path)):
        return built_in
    from importlib.metadata import entry_points

    return {point.name: point.load for point in entry_points(group=ENTRY_POINT_GROUP)} | built_in


def _load_built_in(name: str) -> object:
    return importlib.import_module(_BUILT_IN[name]).load


def _may_hold_backends(folder: str) -> bool:
    """A quick look, since importing `importlib.metadata` takes longer than running a small model."""
    try:
        packages = [name for name in os.listdir(folder or ".") if name.endswith((".dist-info", ".egg-info"))]
    except OSError:
        return os.path.isfile(folder)
    for package in packages:
        with contextlib.suppress(OSError), open(os.path.join(folder, package, "entry_points.txt"), "rb") as file:
            if ENTRY_POINT_GROUP.encode() in file.read():
                return True
    return False
