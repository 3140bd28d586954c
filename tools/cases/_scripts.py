"""Cases made of several stateful ops, and cases built with TensorFlow's own Python API."""

import numpy as np
from recording import Case

import graphdef as gd
from graphdef.ir import DType, Versions


class Script:
    """Ops that run in the order in which they are added: `script.AssignAdd(ref, value)`."""

    def __init__(self):
        self.build, self._last = gd.Builder(), []

    def __getattr__(self, op):
        def add(*inputs, **attributes):
            self._last = [self.build.op(op, *inputs, control_inputs=self._last, **attributes)]
            outputs = self.build.outputs(self._last[0])
            return outputs if len(outputs) > 1 else self._last[0]

        return add

    def variable(self, value, *, is_resource, declares_shape=True):
        dtype, name = DType.of(value.dtype), self.build.unique_name("variable")
        if is_resource:
            handle = self.VarHandleOp(dtype=dtype, shape=value.shape if declares_shape else None, shared_name=name)
            self.AssignVariableOp(handle, value, dtype=dtype)
            return handle
        return self.Assign(self.VariableV2(dtype=dtype, shape=value.shape), value)

    def read(self, variable, dtype):
        if self.build.dtype_of(variable) is DType.resource:
            return self.ReadVariableOp(variable, dtype=dtype)
        return self.Identity(variable)

    def case(self, group, *outputs, producer=None):
        """`producer` is an old GraphDef version, for an op that TensorFlow has since withdrawn."""
        graph = self.build.graph([], outputs)
        return Case(group, graph if producer is None else graph.replace(versions=Versions(producer)))


def traced(group, make, *, v1_control_flow=False):
    """A case of the tensors that `make(tf)` gives in graph mode."""
    import tensorflow as tf

    (tf.compat.v1.disable_control_flow_v2 if v1_control_flow else tf.compat.v1.enable_control_flow_v2)()
    with tf.Graph().as_default() as graph:
        outputs = [tensor.name for tensor in tf.nest.flatten(make(tf))]
        init = [op.name for op in graph.get_collection("init")]
    loaded = gd.loads(graph.as_graph_def().SerializeToString())
    return Case(group, gd.passes.prune(loaded.with_io([], outputs, init)))


def numbers(*shape, dtype=np.float32, seed=0):
    """Small positive values that every dtype can hold."""
    values = np.random.default_rng(seed).uniform(1, 9, shape)
    return values.astype(bytes).astype(object) if dtype is object else values.astype(dtype)
