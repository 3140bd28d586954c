"""A frame becomes a While."""

from collections.abc import Iterable

from graphdef.ir.analysis.frames import Frame, Frames
from graphdef.ir.analysis.order import ancestors, execution_order
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import EXITS, MERGES, NEXT_ITERATIONS, SWITCHES
from graphdef.ir.refs import Ref, make_ref, producer, split_ref
from graphdef.passes.functionalizing.regions import ControlRegion, passing_on, through_identities


def replace_loops(region: ControlRegion) -> None:
    """The innermost ones go first, and are then single nodes of those around them."""
    while True:
        frames = Frames(execution_order(region.nodes), region.graph.describe)
        loops = [frame for frame in dict.fromkeys(frames.of_outputs.values()) if frame is not frames.root]
        if not loops:
            return
        for frame in loops:
            if all(isinstance(member, Node) for member in frame.members):
                _FramedLoop(region, frame).replace()


class _FramedLoop:
    def __init__(self, region: ControlRegion, frame: Frame) -> None:
        self.region, self.frame = region, frame
        self.members = {node.name: region.nodes[node.name] for node in frame.members if isinstance(node, Node)}
        self.enters = {node.name: node for node in frame.enters}
        self.constants = [node for node in frame.enters if node.attrs.get("is_constant")]
        conditions = [node for node in self.members.values() if node.op == "LoopCond"]
        if len(conditions) != 1:
            raise region.refusal(frame.enters[0], f"its loop has {len(conditions)} LoopCond nodes")
        (self.condition,) = conditions
        self.merges = [
            node for node in self.members.values() if node.op in MERGES and self._sources(node, NEXT_ITERATIONS)
        ]
        self.switches = {
            node.name: node
            for node in self.members.values()
            if node.op in SWITCHES and through_identities(region.nodes, node.inputs[1]) == self.condition.name
        }
        self.arguments = [node.name for node in (*self.merges, *self.constants)]

    def _sources(self, merge: Node, ops: Iterable[str]) -> list[Node]:
        return [node for ref in merge.inputs if (node := self.region.nodes[producer(ref)]).op in ops]

    def _ends(self, merge: Node) -> tuple[Node, Node]:
        """The Enter and the NextIteration of a variable."""
        enters = [self.enters[ref] for ref in merge.inputs if ref in self.enters]
        if len(merge.inputs) != 2 or not enters or enters[0] in self.constants or merge.op.startswith("Ref"):
            raise self.region.refusal(merge, "it does not join one Enter and one NextIteration of plain values")
        return enters[0], self._sources(merge, NEXT_ITERATIONS)[0]

    def _part(self, roots: list[str]) -> dict[str, Node]:
        """The nodes that one iteration runs for these."""
        region, inner = self.region, {}
        for name, node in self.members.items():
            if name in self.switches:
                inner[name] = passing_on(node, region.dtype_of(name), 2)
            elif node.op in NEXT_ITERATIONS or node is self.condition:
                inner[name] = Node(
                    name, "Identity", node.inputs, node.control_inputs, attrs={"T": region.dtype_of(name)}
                )
            elif name not in self.arguments:
                inner[name] = node
        needed = ancestors(inner, roots)
        part = {name: node for name, node in inner.items() if name in needed}
        for node in part.values():
            for ref in node.inputs:
                if ref in self.switches or (producer(ref) not in part and ref not in self.arguments):
                    raise region.refusal(self.members[node.name], f"it reads {ref!r}, which not every iteration has")
        return part

    def _final(self, exit_node: Node, loop: Ref) -> Ref:
        """The output of the While that an Exit hands on."""
        name, port = split_ref(through_identities(self.region.nodes, exit_node.inputs[0]))
        source = (
            name in self.switches and not port and through_identities(self.region.nodes, self.switches[name].inputs[0])
        )
        if not source or source not in self.arguments:
            raise self.region.refusal(exit_node, "it does not hand on a variable of its loop when that ends")
        return make_ref(loop, self.arguments.index(source))

    def replace(self) -> None:
        region, name = self.region, self.frame.name
        pairs = list(map(self._ends, self.merges))
        steps, exits = [step.name for _, step in pairs], [node for node in self.members.values() if node.op in EXITS]
        test, body = self._part([self.condition.name]), self._part(steps)
        waited_for = [name for node in (*exits, *self.merges, *self.switches.values()) for name in node.control_inputs]
        unplaced = ancestors(self.members, waited_for) - test.keys() - body.keys()
        for node in (*self.enters.values(), *self.members.values()):
            if node.name in region.graph.interface_nodes and node.op not in EXITS:
                raise region.refusal(node, "it lies inside a loop, and is an input or an output of the graph")
            if node.op == "RefEnter":
                raise region.refusal(node, "a function cannot take a reference to a variable")
            if (node.name in unplaced or (node.name in test and node.name in body)) and region.is_stateful(node.name):
                raise region.refusal(node, "it has an effect, and belongs neither to the test alone nor to the body")
        is_stateful = any(map(region.is_stateful, (*test, *body)))
        loop = region.build.op(
            "While" if is_stateful else "StatelessWhile",
            [node.inputs[0] for node in (*[enter for enter, _ in pairs], *self.constants)],
            name=name,
            control_inputs=[name for node in self.enters.values() for name in node.control_inputs],
            cond=region.function(f"{name}_cond", test.values(), self.arguments, [self.condition.name]),
            body=region.function(
                f"{name}_body", body.values(), self.arguments, [*steps, *self.arguments[len(steps) :]]
            ),
        )
        for node, value in [(node, self._final(node, loop)) for node in exits]:
            region.replace(node, [value])
        for node in (*self.enters.values(), *self.members.values()):
            if node.op not in EXITS:
                region.build.remove(node.name)
