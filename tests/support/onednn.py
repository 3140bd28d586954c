"""Seeing what the oneDNN backend runs natively."""

import os
import platform
import sys

import numpy as np
import pytest

import graphdef as gd
from graphdef.interp.backends import onednn
from graphdef.interp.backends.onednn import costs, placement, primitives, routines
from graphdef.interp.backends.onednn.library import is_loadable

IS_REQUIRED = bool(os.environ.get("CI")) and (sys.platform, platform.machine()) == ("linux", "x86_64")
needs_onednn = pytest.mark.skipif(not IS_REQUIRED and not is_loadable(), reason="oneDNN is not installed")


class Spy:
    """Makes the backend take on work of any size, in memory that is full of NaN, and records what it finishes."""

    def __init__(self, monkeypatch):
        self.finished = []
        run = routines.NativeRoutine.run

        def recorded(routine, *arguments, **options):
            results = run(routine, *arguments, **options)
            if results is not None:
                self.finished.append(routine)
            return results

        monkeypatch.setattr(routines.NativeRoutine, "run", recorded)
        monkeypatch.setattr(onednn, "_FEW_WEIGHTS", -1)
        for name in "_SMALLEST_THREADED_PRODUCT", "_FEWEST_USES_OF_A_WEIGHT":
            monkeypatch.setattr(costs, name, 0)
        for module in placement, routines:
            monkeypatch.setattr(module, "aligned_bytes", _poisoned_bytes)

    def kinds(self, vm, feeds):
        """Run once, and give the kinds of primitive that ran, reorders aside."""
        self.finished.clear()
        assert_agrees(vm, feeds)
        kinds = [instruction.primitive.kind for routine in self.finished for instruction in routine.instructions]
        return [kind.removesuffix("_forward") for kind in kinds if kind != "reorder"]


def _poisoned_bytes(count):
    memory = primitives.aligned_bytes(count)
    memory[:] = 255
    return memory


def assert_agrees(vm, feeds):
    """One run gives the reference's answer, but for rounding at the scale of its largest number."""
    got = vm.run(feeds)
    for name, want in gd.run(vm.graph, feeds, backend="reference").items():
        scale = np.abs(want[np.isfinite(want)]).max(initial=0.01)
        np.testing.assert_allclose(got[name], want, rtol=0, atol=1e-4 * scale, strict=True)


def warmed_up(graph, feeds, backend="onednn"):
    """An interpreter whose next run is compiled."""
    vm = gd.Interpreter(graph, backend=backend)
    for _ in range(3):
        assert_agrees(vm, feeds)
    return vm
