"""Telling faults apart by their cause, and leaving those alone that are known."""

from __future__ import annotations

import math
import os
import re
import time
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeAlias

import attrs

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import REQUIRED_INPUTS
from graphdef.testing.feeds.values import all_nodes
from graphdef.testing.fuzzing.faults import Fault, FaultKind

Known: TypeAlias = str | os.PathLike[str] | Iterable[str]

_LONGEST_CAUSE = 300


def cause_of(name: str, fault: Fault) -> str:
    """One line. A crash goes by what it says, if anything, and any other fault by the ops of its graph."""
    nodes = all_nodes(fault.case.graph)
    if fault.kind is FaultKind.CRASH and (words := fault.last_words):
        names = {node.name for node in nodes}.union(fault.case.graph.functions)
        words = re.sub(r"[\w./-]*\w", lambda word: word[0] if names.isdisjoint(_parts(word[0])) else "*", words)
        what = re.sub(r"\*([\s,:.-]*\*)+", "*", re.sub(r"\b(0x[0-9a-f]+|\d+)\b", "*", words))
    else:
        busy, calls = filter(is_busy, nodes), fault.case.graph.functions
        what = ", ".join(sorted({"call" if node.op in calls else _typed(node) for node in busy})) or "no op"
    return " ".join(f"{name} {fault.kind.value}: {what[:_LONGEST_CAUSE]}".split())


def is_busy(node: Node) -> bool:
    return node.op not in REQUIRED_INPUTS and node.op not in ("Const", "Identity")


def _parts(name: str) -> list[str]:
    return [name, *name.split("/")]


def _typed(node: Node) -> str:
    """Integers, real and complex numbers mostly have code of their own, and their widths do not."""
    if node.op == "Cast":
        return f"Cast to {node.attrs.get('DstT')}"
    dtype = node.attrs.get("T")
    if type(dtype) is not DType or not (dtype.is_integer or dtype.is_complex):
        return node.op
    return f"{node.op} of {'integers' if dtype.is_integer else 'complex numbers'}"


@attrs.frozen
class Patience:
    """What is not worth more work: a cause that is `known` or `seen`, and anything after the `deadline`."""

    known: tuple[str, ...] = ()
    seen: frozenset[str] = frozenset()
    deadline: float = math.inf

    @classmethod
    def of(cls, known: Known | None, seconds: float | None) -> Patience:
        if seconds is not None and not seconds > 0:
            raise GraphError(f"the time for a check must be a number of seconds above zero, not {seconds:g}")
        if isinstance(known, str | os.PathLike):
            known = Path(known).read_text(encoding="utf-8-sig", errors="replace").splitlines()
        lines = (" ".join(line.split()) for line in known or ())
        patterns = (re.sub(r"[\[?]", r"[\g<0>]", line) for line in lines if line and line[0] != "#")
        return cls(tuple(patterns), deadline=time.time() + (seconds or math.inf))

    @property
    def is_over(self) -> bool:
        return time.time() >= self.deadline

    def is_known(self, cause: str) -> bool:
        return any(fnmatchcase(cause, pattern) for pattern in self.known)

    def is_old(self, cause: str) -> bool:
        return cause in self.seen or self.is_known(cause)

    def after(self, cause: str) -> Patience:
        return attrs.evolve(self, seen=self.seen | {cause})
