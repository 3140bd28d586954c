"""Whether oneDNN is faster than NumPy for some operations. The figures are rough, and only steer that choice."""

from collections.abc import Iterable, Sequence

from graphdef.interp.backends.onednn import operations as ops

# By the time that NumPy has done this many multiplications, loading the library and compiling begin to pay.
WORK_THAT_PAYS = 200_000_000
# From here on OpenBLAS wakes its threads, which then spin and take the cores from oneDNN's.
_SMALLEST_THREADED_PRODUCT = 1 << 18
_MANY_WEIGHTS = 1 << 14
_FEWEST_USES_OF_A_WEIGHT = 32
# In nanoseconds: what it costs to go to oneDNN and back, and what that saves for each unit of an operation's work.
_CROSSING, _CROSSING_PER_ELEMENT = 15_000, 1.5
_SAVED_BY_KIND = {ops.MatMul: 0.02, ops.Convolution: 0.1, ops.Softmax: 2.0, ops.LayerNorm: 2.0, ops.Reshape: 0.0}
_SAVED_OTHERWISE = 0.2


def is_worthwhile(operations: Sequence[ops.Operation], crossing: Iterable[ops.NativeTensor], *, eager: bool) -> bool:
    """`crossing` are the values that are copied in or out. With `eager`, any convolution or pooling is enough."""
    if eager and any(isinstance(operation, ops.Convolution | ops.Pool) for operation in operations):
        return True
    if any(map(_is_threaded_by_numpy, operations)):
        return True
    saved = sum(operation.work * _SAVED_BY_KIND.get(type(operation), _SAVED_OTHERWISE) for operation in operations)
    return saved > _CROSSING + _CROSSING_PER_ELEMENT * sum(value.size for value in crossing)


def _is_threaded_by_numpy(operation: ops.Operation) -> bool:
    if isinstance(operation, ops.Convolution) and operation.is_depthwise:
        return False
    return isinstance(operation, ops.Product) and operation.work >= _SMALLEST_THREADED_PRODUCT


def has_short_steps(operation: ops.Operation) -> bool:
    """Threads meet after each step of an LSTM. After a short one they gain nothing, and may wait for a busy core."""
    if not isinstance(operation, ops.Lstm):
        return False
    batch, units = operation.state.shape
    return 4 * batch * units * units < _SMALLEST_THREADED_PRODUCT


def is_dominated_by_copying(operation: ops.Operation) -> bool:
    """Weights that are not constant are copied and checked in every run, which needs enough uses of each to pay."""
    if not isinstance(operation, ops.Product):
        return False
    weights = operation.inputs[1]
    is_large = weights.constant is None and weights.size >= _MANY_WEIGHTS
    return is_large and operation.work < _FEWEST_USES_OF_A_WEIGHT * weights.size
