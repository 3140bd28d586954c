"""Tensors whose buffers TensorFlow changes after they are computed.

Where one may change, it matters which op reads it when, and whether an op copies it, so rules must leave those alone.
"""

from graphdef.ir.analysis.order import MERGE_OPS, NEXT_ITERATION_OPS
from graphdef.ir.ops.traits import ENTERS, EXITS, IN_PLACE_OPS, REDUCTIONS, RESHAPES, SWITCHES

_ROUTING = ENTERS | EXITS | SWITCHES | MERGE_OPS | NEXT_ITERATION_OPS | {"_SwitchN", "LoopCond"}
_HANDING_ON = {
    *("Identity", "IdentityN", "StopGradient", "PreventGradient", "PlaceholderWithDefault", "EnsureShape"),
    *("CheckNumerics", "GuaranteeConst", "Print", "Bitcast", "Slice", "StridedSlice", "Split", "SplitV", "Unpack"),
}
_UNLESS_THEY_HAVE_WORK = REDUCTIONS | {"AddN", "BroadcastTo", "Cast", "Pack", "Pad", "PadV2", "Tile", "Transpose"}
# Ops whose result may be an input's very buffer.
VIEW_OPS = IN_PLACE_OPS | RESHAPES | _ROUTING | _HANDING_ON | _UNLESS_THEY_HAVE_WORK
