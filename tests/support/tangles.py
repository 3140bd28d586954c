"""Random graphs that are all plumbing: branches, loops, control edges, effects and fed inner nodes, wired any way."""

import random

import numpy as np

import graphdef as gd
from graphdef.ir import DType, Node


class _Tangler:
    """Each tensor is listed with the branches that it is in, so that most nodes join tensors that are live together."""

    def __init__(self, seed):
        self.random, self.build = random.Random(seed), gd.Builder()
        build = self.build
        self.values = [(build.placeholder(name, "float32", [2]), frozenset()) for name in "xy"]
        self.values.append((build.const([1.0, 2.0]), frozenset()))
        self.predicates = [build.placeholder("p", "bool", []), build.placeholder("q", "bool", []), build.const(True)]
        self.predicates += [build.const(False), build.op("Identity", "p")]
        self.waitable = list(self.values)
        self.variables = []

    def pick(self, pool, beside=frozenset()):
        fitting = [item for item in pool if not any((p, 1 - port) in beside for p, port in item[1])]
        return self.random.choice(fitting[-4:] if self.random.random() < 0.6 else fitting)

    def node(self, op, *operands, has_value=True, **attrs):
        sides = frozenset().union(*[operand[1] for operand in operands if isinstance(operand, tuple)])
        controls = []
        while self.random.random() < (0.25 if operands else 0.7):
            name, more = self.pick(self.waitable, sides)
            controls.append(name)
            sides |= more
        inputs = [operand[0] if isinstance(operand, tuple) else operand for operand in operands]
        item = self.build.op(op, *inputs, control_inputs=controls, **attrs), sides
        if has_value:
            self.values.append(item)
        self.waitable.append(item)
        return item

    def pair(self):
        first = self.pick(self.values)
        return first, self.pick(self.values, first[1])

    def unary(self):
        self.node(
            self.random.choice(["Identity", "Identity", "Neg", "Neg", "ZerosLike", "Sin"]), self.pick(self.values)
        )

    def binary(self):
        self.node(self.random.choice(["AddV2", "Mul", "Sub"]), *self.pair())

    def constant(self):
        self.node("Const", dtype="float32", value=np.full(2, self.random.choice([1, 1, 2]), np.float32))

    def nothing(self):
        self.node("NoOp", has_value=False)

    def bundle(self):
        first, second = self.pair()
        name = self.build.op("IdentityN", [first[0], second[0]])
        self.values += [(ref, first[1] | second[1]) for ref in self.build.outputs(name)]

    def check(self):
        value = self.pick(self.values)
        if self.random.random() < 0.5:
            self.node("CheckNumerics", value, message="checked")
        else:
            self.node("Assert", self.random.choice(self.predicates[:3]), [value[0]], has_value=False)
            self.waitable[-1] = (self.waitable[-1][0], self.waitable[-1][1] | value[1])

    def count(self):
        """Each write has a variable to itself, so that no order matters and every run of it shows."""
        handle = self.build.op("VarHandleOp", dtype="float32", shape=[2], shared_name=f"v{len(self.variables)}")
        self.variables.append(self.build.op("AssignVariableOp", handle, np.zeros(2, np.float32)))
        write = self.node("AssignAddVariableOp", handle, self.pick(self.values), has_value=False)
        self.values.append(
            (self.build.op("ReadVariableOp", handle, dtype="float32", control_inputs=write[:1]), write[1])
        )

    def switch(self):
        predicate = self.random.choice(self.predicates)
        name, sides = self.node("Switch", self.pick(self.values), predicate, has_value=False)
        for port, ref in enumerate(self.build.outputs(name)):
            self.values.append((ref, sides | {(predicate, port)}))
            if self.random.random() < 0.6:
                self.node("Identity", self.values[-1])

    def merge(self):
        pairs = [
            (first, second)
            for first in self.values
            for second in self.values
            if any((p, 1 - port) in second[1] for p, port in first[1])
        ]
        if pairs:
            first, second = self.random.choice(pairs[-12:])
            controls = [self.pick(self.waitable)[0]] if self.random.random() < 0.1 else []
            name = self.build.op("Merge", [first[0], second[0]], control_inputs=controls)
            self.values.append((name, first[1] & second[1]))
            self.waitable.append(self.values[-1])
            if self.random.random() < 0.3:
                self.values.append((self.build.op("Cast", f"{name}:1", DstT="float32"), self.values[-1][1]))
                self.values[-1] = (self.build.op("Mul", self.values[-1][0], [1.0, 1.0]), self.values[-1][1])

    def loop(self):
        build, (start, step) = self.build, self.pair()
        frame, sides = f"frame{len(build.nodes)}", start[1] | step[1]
        gate = [build.op("AddV2", start[0], step[0])] if sides else []
        starts = [build.const(0, control_inputs=gate), build.op("Identity", start[0], control_inputs=gate)]
        enters = [build.op("Enter", ref, frame_name=frame) for ref in starts]
        fixed = build.op("Enter", step[0], frame_name=frame, is_constant=True, control_inputs=gate)
        merges = [build.op("Merge", [enter, enter]) for enter in enters]
        going = build.op("LoopCond", build.op("Less", merges[0], build.const(2, control_inputs=merges[:1])))
        switches = [build.op("Switch", merge, going) for merge in merges]
        counter, value = (build.op("Identity", f"{switch}:1") for switch in switches)
        one = build.const([1.0, 1.0], control_inputs=[counter])
        pool = [value, one, build.op("Identity", fixed, control_inputs=[counter])]
        for _ in range(self.random.randrange(4)):
            op = self.random.choice(["Neg", "Identity", "OnesLike", "Mul", "AddV2"])
            pool.append(build.op(op, *self.random.choices(pool, k=2 if op in ("Mul", "AddV2") else 1)))
        nexts = [build.op("AddV2", counter, build.const(1, control_inputs=[counter])), pool[-1]]
        for merge, enter, ref in zip(merges, enters, nexts, strict=True):
            attrs = {"T": DType.of(build.dtype_of(enter)), "N": 2}
            build.add(Node(merge, "Merge", (enter, build.op("NextIteration", ref)), attrs=attrs))
        self.values.append((build.op("Exit", switches[1]), sides))
        self.waitable.append(self.values[-1])

    def graph(self):
        moves = [self.unary, self.binary, self.constant, self.switch, self.merge] * 3
        moves += [self.nothing, self.bundle, self.check, self.count, self.loop, self.merge]
        for _ in range(self.random.randrange(4, 22)):
            self.random.choice(moves)()
        outputs = [ref for ref, sides in self.values if not sides][-self.random.randint(1, 2) :]
        fed = [self.random.choice(self.values[2:])[0]] if self.random.random() < 0.2 else []
        fed = [ref for ref in fed if ":" not in ref and self.build.nodes[ref].op not in ("Switch", "Merge", "Exit")]
        return self.build.graph(["x", "y", "p", "q", *fed], outputs, self.variables), fed


def tangle(seed):
    """A graph, and feeds for every way that its branches can go."""
    graph, fed = _Tangler(seed).graph()
    plain = {"x": np.float32([1.5, -2]), "y": np.float32([0.25, 3])}
    variants = [plain, {**plain, "y": np.float32([np.nan, 1])}]
    variants += [{**plain, ref: np.float32([7, 9])} for ref in fed]
    truths = np.array(True), np.array(False)
    return graph, [{**values, "p": p, "q": q} for values in variants for p in truths for q in truths]


def outcome(graph, feeds):
    """The outputs and then the variables as bytes, or the error."""
    vm = gd.Interpreter(graph, backend="reference", max_iterations=20)
    try:
        results = vm.run(feeds)
    except gd.GraphError as error:
        return error
    values = {**results, **vm.variables()}
    return {name: np.where(np.isnan(value), np.nan, value).tobytes() for name, value in values.items()}
