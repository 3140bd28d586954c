"""What `check_pass` or `check_runtime` found."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import attrs

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.tensor import Tensor
from graphdef.testing.comparing.comparison import describe_array, describe_feeds
from graphdef.testing.fuzzing.causes import cause_of
from graphdef.testing.fuzzing.fault_folders import write_replay
from graphdef.testing.fuzzing.faults import Fault
from graphdef.testing.fuzzing.runtime_trials import RuntimeTrial
from graphdef.testing.fuzzing.subjects import Tally
from graphdef.testing.fuzzing.trials import Trial

_MOST_LISTED_NODES, _MOST_STDERR_LINES = 30, 8
_IMPLIED_ATTRS = frozenset({"N", "SrcT", "U", "Index"})


@attrs.frozen(eq=False, repr=False)
class PassReport:
    """Print it for the whole story. For a wrong pass, `graph` and `feeds` show the fault, and `write` saves them."""

    _trial: Trial | RuntimeTrial
    _tally: Tally
    _fault: Fault | None = None
    _seed: int | None = 0
    """None for a replay."""
    _findings: tuple["PassReport", ...] = ()
    """Only for a search that went on after a fault."""
    _causes: Mapping[str, int] = attrs.Factory(dict)
    _skipped: Mapping[str, int] = attrs.Factory(dict)

    @property
    def status(self) -> Literal["held", "wrong", "unchecked"]:
        """ "unchecked" means that the pass never fired, or that no result depended on what it changed."""
        return "wrong" if self._fault else "held" if self._tally.is_exercised else "unchecked"

    @property
    def ok(self) -> bool:
        """Whether no fault was found, and not for lack of graphs that ran. It warns if it is true without evidence."""
        return self._is_ok()

    def _is_ok(self) -> bool:
        is_ok = self._fault is None and (self._tally.compared > 0 or not self._tally.changed)
        # A pass is often mended by making it decline the saved graph.
        if is_ok and self.status == "unchecked" and self._seed is not None:
            warnings.warn(f"{self._headline()} `ok` is true all the same; ask for `status`.", stacklevel=3)
        return is_ok

    @property
    def firings(self) -> dict[str, int]:
        """How often each rule fired in graphs that were compared. A pass without rules counts once for each graph.

        For a runtime, it is how many of those graphs held each op.
        """
        rules = self._trial.rules if isinstance(self._trial, Trial) else ()
        return dict.fromkeys((rule.name for rule in rules), 0) | dict(self._tally.coverage.firings)

    @property
    def dtypes(self) -> dict[str, int]:
        """For each dtype, in how many of those graphs the pass changed a node of that type."""
        return dict(sorted(self._tally.coverage.dtypes.items()))

    @property
    def attributes(self) -> dict[str, list[Any]]:
        """The values that each attribute had in the changed nodes, under names such as "Conv2D.strides"."""
        return self._tally.coverage.values_by_attribute()

    @property
    def examples(self) -> int:
        """How many graphs were tried."""
        return self._tally.examples

    @property
    def changed(self) -> int:
        """How many of them the pass changed, or the runtime ran. If that is none, the check says little."""
        return self._tally.changed

    @property
    def unsupported(self) -> int:
        """How many graphs the runtime declined. Another is drawn in the place of each, up to five for one example."""
        return self._tally.unsupported

    @property
    def guilty(self) -> str | None:
        """The name of the pass that is wrong."""
        return self._name if self._fault else None

    @property
    def graph(self) -> Graph | None:
        """A small graph on which the guilty pass is wrong."""
        return self._fault.case.graph if self._fault else None

    @property
    def feeds(self) -> Mapping[str, Any] | None:
        return dict(self._fault.case.feeds) if self._fault else None

    @property
    def after(self) -> Graph | None:
        """What the pass made of `graph`, unless it crashed."""
        return self._fault.after if self._fault else None

    @property
    def stderr(self) -> str | None:
        """What a process wrote before it died or was stopped."""
        return self._fault.stderr if self._fault else None

    @property
    def cause(self) -> str | None:
        """The line by which faults are grouped, and by which a file of known ones lists this one."""
        return cause_of(self._name, self._fault) if self._fault else None

    @property
    def findings(self) -> list["PassReport"]:
        """A report for each cause, in the order found. `graph`, `feeds` and `write` are those of the first."""
        return list(self._findings or ([self] if self._fault else []))

    @property
    def causes(self) -> dict[str, int]:
        """How many examples showed each of those causes."""
        return dict(self._causes or ({self.cause: 1} if self.cause else {}))

    @property
    def skipped(self) -> dict[str, int]:
        """How many examples showed each known cause."""
        return dict(self._skipped)

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Make a new folder with both graphs, the feeds, and a pytest file that replays them."""
        if self._fault is None:
            raise GraphError("no fault was found, so there is nothing to write")
        return write_replay(Path(folder), self._trial, self._fault, str(self.findings[0]))

    @property
    def _name(self) -> str:
        return self._trial.name

    def __bool__(self) -> bool:
        return self._is_ok()

    def __repr__(self) -> str:
        return f"<PassReport: {str(self).splitlines()[0]}>"

    def _headline(self) -> str:
        tally = self._tally
        is_runtime = isinstance(self._trial, RuntimeTrial)
        counts = f"{tally.examples:,} examples, of which it {'ran' if is_runtime else 'changed'} {tally.changed:,}"
        counts += f"; it declined {tally.unsupported:,} graphs as unsupported" if tally.unsupported else ""
        if self._findings:
            return f"Faults showed in {sum(self._causes.values()):,} of {counts}. By cause:"
        if self.status == "held":
            return f"{self._name} held: no {'new ' * bool(self._skipped)}fault in {counts}."
        if self._skipped:
            return f"{self._name} is unchecked: only known faults came of {counts}."
        if is_runtime:
            return f"{self._name} is unchecked: no answer could be compared in {counts}."
        if not tally.changed:
            return f"{self._name} is unchecked: it never fired in {counts}. Give it a graph on which it does."
        lack = "no result depended on what it changed in" if tally.compared else "none could be run of"
        return f"{self._name} is unchecked: {lack} {counts}."

    def __str__(self) -> str:
        return "\n\n".join([self._story(), *map(str, self._findings)])

    def _story(self) -> str:
        fault, tally = self._fault, self._tally
        skipped = [f"  {count:,} known: {cause}" for cause, count in self._skipped.items()]
        if self._findings:
            new = [f"  {count:,} new: {cause}" for cause, count in self._causes.items()]
            return "\n".join([self._headline(), *new, *skipped])
        if fault is None:
            firings = ", ".join(
                f"{name} {count:,}" if count else f"{name} never" for name, count in self.firings.items()
            )
            first = f"fired: {firings}" if isinstance(self._trial, Trial) else f"ops: {len(self.firings):,}"
            covered = [f"  {first}", *tally.coverage.lines()] if tally.compared else []
            return "\n".join([self._headline(), *skipped, *covered])
        lines = [f"{self._name} {fault.kind.value}: {fault.message.removesuffix('.')}."]
        lines += [f"  {line:.300}" for line in _telling_lines(fault)]
        lines.append(f"Cause: {self.cause}")
        place = "" if self._seed is None else f"Found in example {tally.examples:,} of seed {self._seed}. "
        lines += [f"{place}Before:", *listing(fault.case.graph)]
        lines += describe_feeds(fault.case.feeds)
        return "\n".join(lines if fault.after is None else [*lines, "After:", *listing(fault.after)])


def summary(report: PassReport) -> str:
    """All but the findings, for one who has shown each as it came."""
    return report._story()


def _telling_lines(fault: Fault) -> list[str]:
    """Of its stderr, the last words or Python's stack, and what follows; or else the end."""
    lines = (fault.stderr or "").splitlines()
    words = fault.last_words or "Fatal Python error"
    starts = (index for index, line in enumerate(lines) if words in line)
    return lines[next(starts, -_MOST_STDERR_LINES) :][:_MOST_STDERR_LINES]


def listing(graph: Graph) -> list[str]:
    lines = [f"  {_line(node)}" for node in graph.node_list]
    for name, function in graph.functions.items():
        arguments = ", ".join(arg.name for arg in function.signature.inputs)
        effects = [f"^{target}" for target in function.control_ret.values()]
        lines += [f"  def {name}({arguments}):", *(f"    {_line(node)}" for node in function.node_list)]
        lines.append(f"    return {', '.join([*function.ret.values(), *effects])}")
    if len(lines) > _MOST_LISTED_NODES:
        lines[_MOST_LISTED_NODES:] = [f"  and {len(lines) - _MOST_LISTED_NODES:,} more lines"]
    lines += [f"  init {', '.join(graph.init)}"] if graph.init else []
    return [*lines, f"  fetch {', '.join(graph.outputs.values())}"]


def _line(node: Node) -> str:
    if node.op == "Const":
        settings = [_shown(node.attrs.get("value"))]
    else:
        given = {key: value for key, value in node.attrs.items() if key[:1] != "T" and key not in _IMPLIED_ATTRS}
        settings = [f"{key}={_shown(value)}" for key, value in given.items()]
    return f"{node.name} = {node.op}({', '.join([*node.input_list, *settings])})"[:300]


def _shown(value: Any) -> str:
    if type(value) is tuple:
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, Tensor):
        try:
            return describe_array(value.array)
        except GraphError:
            return repr(value)
    if isinstance(value, bytes):
        return repr(value)[1:]
    return value.name if isinstance(value, FunctionRef) else f"{value:.7g}" if type(value) is float else str(value)
