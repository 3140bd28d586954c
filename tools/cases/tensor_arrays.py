"""TensorArrays and stacks."""

import itertools

import numpy as np
from cases._scripts import Script, numbers

FLOAT = {"dtype": "float32"}


class Driver:
    """One TensorArray, of either version. The script orders the ops, so the flow is a constant."""

    def __init__(self, version, size, **attributes):
        self.script, self.version = Script(), version
        made = getattr(self.script, f"TensorArray{version}")(size, **FLOAT, **attributes)
        self.handle = made if version == "V2" else made[0]

    def __call__(self, op, *inputs, **attributes):
        flow = () if op == "Close" else (0.0,)
        return getattr(self.script, f"TensorArray{op}{self.version}")(self.handle, *inputs, *flow, **attributes)

    def write(self, index, *shape):
        self("Write", index, numbers(*shape, seed=abs(index)))
        return self

    def read(self, index):
        return self("Read", index, **FLOAT)

    def gradient(self):
        made = self("Grad", source="g")
        self.handle = made if self.version == "V2" else made[0]
        return self


PROGRAMS = {
    "Read": [
        lambda a: [a.write(0, 2).read(0), a.read(0)],
        lambda a: [a.write(0, 2).read(1)],
        lambda a: [a.read(2)],
    ],
    "Write": [
        lambda a: [a.write(3, 2)("Size")],
        lambda a: [a.write(0, 2).write(0, 2)("Size")],
        lambda a: [a.write(0, 2).write(1, 3).read(1)],
        lambda a: [a.read(0), a.write(0, 2)("Size")],
    ],
    "Gather": [
        lambda a: [a("Scatter", [1, 0], numbers(2, 2)), a("Gather", [0, 1], **FLOAT)],
        lambda a: [a("Gather", np.zeros(0, np.int32), **FLOAT)],
        lambda a: [a("Gather", [1], element_shape=[2], **FLOAT)],
    ],
    "Concat": [lambda a: [a("Split", numbers(4), np.int64([2, 2])), *a("Concat", **FLOAT)]],
    "Split": [lambda a: [a("Split", numbers(3), np.int64([1, 0, 2])), *a("Concat", **FLOAT)]],
    "Close": [lambda a: [a("Size"), a("Close") and a("Size")]],
    "Grad": [
        lambda a: [a.write(0, 2).write(1, 2).gradient().write(0, 2).write(0, 2).read(0), a.read(1)],
        lambda a: [a.write(0, 2).gradient().write(0, 3).read(0)],
    ],
}
SETTINGS = [{}, {"element_shape": [2], "clear_after_read": False}, {"dynamic_size": True}]


def stacks():
    for version, pushes in itertools.product(("", "V2"), (1, 2, 3)):
        script = Script()
        handle = script.StackV2(2, elem_type="float32") if version else script.Stack(elem_type="float32")
        for seed in range(pushes):
            getattr(script, f"StackPush{version}")(handle, numbers(2, seed=seed))
        popped = [getattr(script, f"StackPop{version}")(handle, elem_type="float32") for _ in range(2)]
        getattr(script, f"StackClose{version}")(handle)
        yield script.case(f"Stack{version}", *popped, script.Identity(popped[0]))


def cases():
    arrays = [*(("V3", each) for each in SETTINGS), ("V3", {"identical_element_shapes": True}), ("V2", SETTINGS[1])]
    for op, programs in PROGRAMS.items():
        for program, (version, settings) in itertools.product(programs, arrays):
            array = Driver(version, 2, **settings)
            yield array.script.case(
                f"TensorArray{op}{version}", *program(array), producer=25 if version == "V2" else None
            )
    array = Driver("V3", 2).write(0, 2)
    array.handle = array.script.TensorArrayGradWithShape(array.handle, 0.0, [3], source="g")[0]
    yield array.script.case("TensorArrayGradWithShape", array.read(0))
    yield from stacks()
