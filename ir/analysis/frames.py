"""The structure of Enter/Exit loops, recovered from their nodes."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence

from graphdef.ir.analysis.order import CycleError, execution_order
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import ENTERS, EXITS, MERGES
from graphdef.ir.refs import Ref, producer

_MAX_NESTING = 32


class Frame:
    """A loop, or the whole graph. `members` has its nodes and inner loops, each after all that it needs.

    An Enter is a member of the frame that it leaves, and so is an Exit.
    """

    def __init__(self, name: str = "", parent: Frame | None = None) -> None:
        self.name, self.parent = name, parent
        self.depth: int = 0 if parent is None else parent.depth + 1
        self.enters: list[Node] = []
        self.members: list[Node | Frame] = []

    def __str__(self) -> str:
        return "outside any loop" if self.parent is None else f"in the loop {self.name!r:.200}"


class Frames:
    """Sorts nodes, given in execution order, into nested frames. `of_outputs` tells where each one's values are."""

    def __init__(self, nodes: Sequence[Node], describe: Callable[[Node], str], fed: Container[Ref] = ()) -> None:
        self.root = Frame()
        self.of_outputs: dict[str, Frame] = {}
        self._describe, self._fed = describe, fed
        self._loops: dict[tuple[Frame, bytes], Frame] = {}
        if not any(node.op in ENTERS or node.op in EXITS for node in nodes):
            self.root.members += nodes
            return
        for node in nodes:
            self._place(node)
        for node in nodes:
            if node.op in MERGES:  # Only now are the back edges known.
                self._frame_of_inputs(node)
        for frame in (self.root, *self._loops.values()):
            self._sort(frame)

    def _frame_of_inputs(self, node: Node) -> Frame:
        sources = [self.root if ref in self._fed else self.of_outputs.get(producer(ref)) for ref in node.inputs]
        sources += map(self.of_outputs.get, node.control_inputs)
        frames = list(dict.fromkeys(frame for frame in sources if frame is not None))
        if len(frames) > 1:
            raise GraphError(f"{self._describe(node)} has one input {frames[0]} and another {frames[1]}")
        return frames[0] if frames else self.root

    def _place(self, node: Node) -> None:
        frame = self._frame_of_inputs(node)
        frame.members.append(node)
        if node.op in ENTERS:
            frame = self._entered(node, frame)
        elif node.op in EXITS:
            if frame.parent is None:
                raise GraphError(f"{self._describe(node)} is outside any loop")
            frame = frame.parent
        self.of_outputs[node.name] = frame

    def _entered(self, enter: Node, parent: Frame) -> Frame:
        name = enter.attrs.get("frame_name")
        if not isinstance(name, bytes):
            raise GraphError(f"{self._describe(enter)} has no frame_name")
        if parent.depth == _MAX_NESTING:
            raise GraphError(f"{self._describe(enter)}: loops cannot nest more than {_MAX_NESTING} deep")
        if (parent, name) not in self._loops:
            self._loops[parent, name] = Frame(name.decode(errors="replace"), parent)
            parent.members.append(self._loops[parent, name])
        self._loops[parent, name].enters.append(enter)
        return self._loops[parent, name]

    def _sort(self, frame: Frame) -> None:
        """Order the members again, with each inner loop as one node that needs its Enters and gives its Exits."""
        members: dict[str, Node | Frame] = {}
        outline: dict[str, Node] = {}
        for member in frame.members:
            if isinstance(member, Node):
                members[member.name] = outline[member.name] = member
                continue
            loop = Node(f"the loop of {member.enters[0].name}", "", (), [enter.name for enter in member.enters])
            members[loop.name], outline[loop.name] = member, loop
            for node in member.members:
                if isinstance(node, Node) and node.op in EXITS:
                    outline[node.name] = Node(node.name, "", (), (loop.name,))
        try:
            frame.members = [members[node.name] for node in execution_order(outline) if node.name in members]
        except CycleError as error:
            raise GraphError(f"a loop needs its own result before it can start: {error}") from None


def frame_of(node: Node) -> str | None:
    """The loop that an Enter leads into."""
    frame = node.attrs.get("frame_name") if node.op in ENTERS else None
    return frame.decode(errors="replace") if isinstance(frame, bytes) else None


def nodes_in_loops(graph: Graph) -> set[str]:
    """The nodes whose results exist only inside a loop. It is an error if an edge crosses a loop's border."""
    if not any(node.op in ENTERS or node.op in EXITS for node in graph.node_list):
        return set()
    frames = Frames(execution_order(graph.nodes, []), graph.describe)
    return {name for name, frame in frames.of_outputs.items() if frame is not frames.root}
