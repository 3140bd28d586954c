"""Single nodes run natively, for the runs that come before a plan is compiled."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from graphdef.interp.backends.onednn.expressions import Expressions
from graphdef.interp.backends.onednn.library import library
from graphdef.interp.backends.onednn.operations import Declined, NativeTensor, Sizes
from graphdef.interp.backends.onednn.placement import PackedWeights
from graphdef.interp.backends.onednn.routines import NativeRoutine
from graphdef.interp.backends.onednn.translation import translate
from graphdef.ir.attributes import Attrs
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.limits import check_tensor_bytes

_MOST_ROUTINES = 256


def run_node(op: str, attrs: Attrs, inputs: tuple[Array, ...]) -> Any:
    """The node's result, or NotImplemented. Whatever is wrong with a node is left for the reference to report."""
    if not library().threads.most() or any(x.dtype != np.float32 for x in inputs):
        return NotImplemented
    routine = _routine(op, attrs, tuple(x.shape for x in inputs))
    results = None if routine is None else routine.run(inputs)
    return NotImplemented if results is None else results[0]


@functools.lru_cache(maxsize=_MOST_ROUTINES)
def _routine(op: str, attrs: Attrs, shapes: tuple[Sizes, ...]) -> NativeRoutine | None:
    """It holds code, but neither weights nor buffers."""
    build = Expressions()
    try:
        inputs = [NativeTensor(shape) for shape in shapes]
        result = translate(build, op, attrs, inputs)
        check_tensor_bytes(4 * result.size)
        return NativeRoutine(build.operations, inputs, [result], PackedWeights())
    except (Declined, GraphError):
        return None
