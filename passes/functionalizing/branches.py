"""The Merge nodes that join the sides of one predicate become an If, or a Case."""

from typing import TypeAlias

from graphdef.ir.analysis.order import ancestors, execution_order
from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import FORKS, MERGES
from graphdef.ir.refs import Ref, make_ref, producer, split_ref, to_ref
from graphdef.ir.tensor import Tensor
from graphdef.passes.functionalizing.regions import (
    MOST_NESTING,
    ControlRegion,
    outputs_of,
    passing_on,
    through_identities,
)

# A tensor is live where each of these predicates picks that output of its Switch.
Guard: TypeAlias = frozenset[tuple[Ref, int]]


def replace_branches(region: ControlRegion) -> None:
    """Only the outermost ones: those inside them are left to the bodies that are cut out."""
    if any(node.op in FORKS or node.op in MERGES for node in region.nodes.values()):
        _Conditional(region).replace()


class _Conditional:
    def __init__(self, region: ControlRegion) -> None:
        self.region = region
        self.guards: dict[str, Guard] = {}
        self.sides: dict[Ref, int] = {}  # For each predicate, how many outputs its Switches have.
        self.nodes = dict(region.nodes)
        self.read = {ref for node in self.nodes.values() for ref in node.inputs}
        self.read.update(map(to_ref, region.graph.outputs.values()))
        # Merges of one predicate share a node if as many others lie before them, for then none needs another.
        self.groups: dict[tuple[Ref, int], list[Node]] = {}
        depths: dict[str, int] = {}
        for node in execution_order(self.nodes):
            depths[node.name] = max((depths[name] for name in node.predecessors), default=0)
            if node.op not in MERGES:
                waits = map(self.guards.__getitem__, node.control_inputs)
                self.guards[node.name] = frozenset().union(*map(self._guard, node.inputs), *waits)
            elif (predicate := self._join(node)) is not None:
                depths[node.name] += 1
                self.groups.setdefault((predicate, depths[node.name]), []).append(node)

    def _predicate(self, switch: Node) -> Ref:
        predicate = through_identities(self.nodes, switch.inputs[1])
        count = switch.attrs.get("num_outs", 2)
        if self.sides.setdefault(predicate, count) != count:
            raise self.region.refusal(switch, "another node picks among more outputs, or fewer, by the same index")
        return predicate

    def _guard(self, ref: Ref) -> Guard:
        name, port = split_ref(ref)
        node = self.nodes[name]
        return self.guards[name] | {(self._predicate(node), port)} if node.op in FORKS else self.guards[name]

    def _live_inputs(self, merge: Node) -> dict[int, Guard]:
        """An input that needs both sides of a predicate is never live."""
        guards = dict(enumerate(map(self._guard, merge.inputs)))
        return {index: guard for index, guard in guards.items() if len(dict(guard)) == len(guard)} or {0: guards[0]}

    def _join(self, merge: Node) -> Ref | None:
        """Note where a Merge is live. Gives its predicate if that is everywhere, and it has several inputs."""
        live = self._live_inputs(merge)
        common = self.guards[merge.name] = frozenset.intersection(*live.values())
        if len(live) == 1:
            ((index, _),) = live.items()
            if not common:
                self._hand_on(merge, [merge.inputs[index], self.region.build.const(index)])
            return None
        predicate = self._deciding([guard - common for guard in live.values()])
        if predicate is None:
            raise self.region.refusal(merge, "it is not sure that exactly one of its inputs is live")
        return None if common else predicate

    def _deciding(self, guards: list[Guard], depth: int = 0) -> Ref | None:
        """The first predicate of a tree of choices that has exactly these leaves."""
        shared = set.intersection(*[set(dict(guard)) for guard in guards]) if depth < MOST_NESTING else set()
        for predicate in sorted(shared)[:1]:
            for port in range(self.sides[predicate]):
                side = [guard - {(predicate, port)} for guard in guards if (predicate, port) in guard]
                if side != [frozenset()] and not (side and self._deciding(side, depth + 1)):
                    return None
            return predicate
        return None

    def _hand_on(self, merge: Node, values: list[Ref]) -> None:
        controls = [name for name in merge.control_inputs if not self.guards[name]]
        self.region.replace(merge, values[: 1 + (make_ref(merge.name, 1) in self.read)], controls)

    def _narrowed(self, merge: Node, indices: list[int]) -> list[Node]:
        """A Merge of only these inputs, and last a node that gives its index as the whole Merge counts."""
        name, table, index = (
            self.region.build.unique_name(f"{merge.name}/{part}") for part in ("side", "all", "index")
        )
        inputs = [merge.inputs[index] for index in indices]
        return [
            Node(name, "Merge", inputs, attrs={"T": self.region.dtype_of(merge.name), "N": len(inputs)}),
            Node(table, "Const", attrs={"dtype": DType.int32, "value": Tensor.of(indices)}),
            Node(index, "Gather", (table, make_ref(name, 1)), attrs={"Tparams": DType.int32, "Tindices": DType.int32}),
        ]

    def _side(self, predicate: Ref, port: int, merges: list[Node]) -> tuple[list[Node], list[Ref | int], list[str]]:
        """The nodes, the results and the effects of one branch."""
        results: list[Ref | int] = []
        inner: dict[str, Node] = {}
        effects = [name for merge in merges for name in merge.control_inputs if (predicate, port) in self.guards[name]]
        if any(len(self.guards[name]) > 1 for name in effects):
            raise self.region.refusal(merges[0], "it waits for a node in a branch of a branch")
        pending = list(effects)
        for merge in merges:
            indices = [index for index, guard in self._live_inputs(merge).items() if (predicate, port) in guard]
            inputs = [merge.inputs[index] for index in indices]
            pending += map(producer, inputs)
            chosen: list[Ref | int] = [inputs[0], indices[0]]
            if len(inputs) > 1:
                nodes = self._narrowed(merge, indices)
                inner |= {node.name: node for node in nodes}
                chosen = [nodes[0].name, nodes[-1].name]
            results += chosen[: 1 + (make_ref(merge.name, 1) in self.read)]
        while pending:
            node = self.nodes[pending.pop()]
            if node.name in inner or not (self.guards[node.name] or node.op in FORKS):
                continue
            if node.op in FORKS and self._predicate(node) == predicate:
                if node.op.startswith("Ref"):
                    raise self.region.refusal(node, "a function cannot take a reference to a variable")
                node = passing_on(node, self.region.dtype_of(node.name), self.sides[predicate])
            elif node.op in MERGES and len(live := self._live_inputs(node)) < len(node.inputs):
                if make_ref(node.name, 1) in self.read:
                    raise self.region.refusal(node, "its index is read, and one of its inputs is never live")
                node = node.replace(inputs=[node.inputs[index] for index in live]).with_attrs(N=len(live))
            inner[node.name] = node
            pending += node.predecessors
        return list(inner.values())[::-1], results, effects

    def _joined_by_effects(self) -> list[tuple[Ref, list[Node]]]:
        """The groups, with those made one that share a node with an effect. Any other node is simply copied."""
        joined: list[tuple[Ref, list[Node], set[str]]] = []
        for (predicate, _), merges in self.groups.items():
            sides = [self._side(predicate, port, merges)[0] for port in range(self.sides[predicate])]
            stateful = {node.name for nodes in sides for node in nodes if self.region.graph.library.is_stateful(node)}
            for other in [other for other in joined if other[2] & stateful] if stateful else ():
                if other[0] != predicate or ancestors(self.nodes, [each.name for each in merges]) & {
                    each.name for each in other[1]
                }:
                    raise self.region.refusal(self.nodes[min(other[2] & stateful)], "two branches share its effect")
                joined.remove(other)
                merges, stateful = other[1] + merges, stateful | other[2]
            joined.append((predicate, merges, stateful))
        return [(predicate, merges) for predicate, merges, _ in joined]

    def _replace_group(self, predicate: Ref, merges: list[Node]) -> set[str]:
        """Gives the nodes that went into its branches."""
        region, sides = self.region, [self._side(predicate, port, merges) for port in range(self.sides[predicate])]
        inner = {node.name for nodes, _, _ in sides for node in nodes}
        every = [node for nodes, _, _ in sides for node in nodes]
        arguments = list(dict.fromkeys(ref for node in every for ref in node.inputs if producer(ref) not in inner))
        controls = [name for node in every for name in node.control_inputs if name not in inner]
        name = merges[0].name.rpartition("/")[0] or "cond"
        functions = [
            region.function(f"{name}_{port}", nodes, arguments, results, effects)
            for port, (nodes, results, effects) in enumerate(sides)
        ]
        kind = "" if any(map(region.graph.library.is_stateful, every)) else "Stateless"
        if region.dtype_of(predicate).is_integer:
            node = region.build.op(
                f"{kind}Case", predicate, arguments, name=name, control_inputs=controls, branches=functions
            )
        else:
            otherwise, then = functions
            node = region.build.op(
                f"{kind}If",
                predicate,
                arguments,
                name=name,
                control_inputs=controls,
                then_branch=then,
                else_branch=otherwise,
            )
        results = outputs_of(node, len(sides[0][1]))
        for merge in merges:
            self._hand_on(merge, results[:2])
            del results[: 1 + (make_ref(merge.name, 1) in self.read)]
        return inner

    def replace(self) -> None:
        region, placed = self.region, set[str]()
        for predicate, merges in self._joined_by_effects():
            placed |= self._replace_group(predicate, merges)
        for name, node in self.nodes.items():
            is_fetched = name in region.graph.interface_nodes and (self.guards[name] or node.op in FORKS)
            if is_fetched or (self.guards[name] and name not in placed and region.is_stateful(name)):
                raise region.refusal(node, "it lies in a branch, and no Merge joins it with the other side")
            if self.guards[name]:
                region.build.remove(name)
            elif node.op in FORKS:  # A control edge from a Switch is live on both sides.
                region.build.add(Node(name, "NoOp", (), node.predecessors))
