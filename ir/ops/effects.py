"""What running an op may do besides giving its results."""

import enum
import functools
import re

from graphdef.ir.ops import traits
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.signature import Signature


class Effect(enum.Flag):
    """An op has at most one of these. A call has those of the nodes that it runs: see `Library.effects`."""

    NONE = 0
    PINNED = enum.auto()  # Marked as stateful only so that it is neither folded nor merged, like Empty or a dataset.
    READS = enum.auto()  # Names a variable or a table, or reads one.
    CHECKS = enum.auto()  # May end the run.
    PRINTS = enum.auto()
    SCRATCH = enum.auto()  # Uses state that lasts for one run, like a TensorArray.
    DRAWS = enum.auto()  # Advances a random stream.
    WRITES = enum.auto()  # Changes a variable or a table.
    OTHER = enum.auto()  # Queues, iterators, files and unknown ops.


# Nothing can tell whether a node with only these has run, unless it reads the node's results.
UNOBSERVABLE = Effect.PINNED | Effect.READS
# Running a node with only these twice is as good as running it once.
REPEATABLE = UNOBSERVABLE | Effect.CHECKS
# A node with only these leaves nothing in an Interpreter, and finds nothing there.
STATELESS = Effect.CHECKS | Effect.PRINTS

_BY_NAME = {
    Effect.WRITES: "Assign.*|(Resource)?(Scatter|Apply|SparseApply|CountUpTo|StridedSliceAssign).*|DestroyResourceOp"
    "|LookupTable(Insert|Import|Remove).*|InitializeTable.*",
    Effect.SCRATCH: "TensorArray.*|Stack(Push|Pop|Close)?(V2)?",
    Effect.READS: "Var(HandleOp|IsInitializedOp|iable|iableV2|iableShape)|IsVariableInitialized|_?ReadVariables?Op"
    "|DisableCopyOnRead|ResourceGather(Nd)?|.*HashTable.*|LookupTable(Find|Size|Export).*",
    Effect.PRINTS: "Print.*|Debug.*",
    Effect.PINNED: "Ref.*|DeepCopy|Empty|GuaranteeConst|DeviceIndex|StatelessRandomGetAlg|_If|_While|_Result|_Effects"
    "|(?!Shuffle|Random|Sampling).*Dataset(V[0-9])?|DatasetToSingleElement",
}


def effect_of(op: str) -> Effect:
    """The effect of an op itself, apart from any functions that it runs."""
    signature = op_signature(op)
    return Effect.OTHER if signature is None else _effect(signature)


@functools.cache
def _effect(signature: Signature) -> Effect:
    op = signature.name
    if not (signature.is_stateful or signature.takes_refs) or op in traits.CALLS | traits.FUNCTIONAL_CONTROL_FLOW:
        return Effect.NONE
    if op in traits.RANDOM_OPS:
        return Effect.DRAWS
    if op in traits.CHECKS:
        return Effect.CHECKS
    if op in traits.STATEFUL:
        return Effect.OTHER
    return next((effect for effect, names in _BY_NAME.items() if re.fullmatch(names, op)), Effect.OTHER)
