"""What TensorFlow 1.15 loads and runs on a CPU."""

from collections.abc import Iterator

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.ops.traits import FUSED_BATCH_NORMS
from graphdef.ir.validation import Problem
from graphdef.targets.target import Site, Target
from graphdef.targets.tensorflow1 import rules, writing
from graphdef.targets.tensorflow1.old_ops import OLD_OPS, VERSION


def _objection(site: Site) -> str | None:
    node, old, values = site.node, OLD_OPS[site.node.op], site.attrs
    for name in node.attrs:
        if name not in old.choices and not name.startswith("_"):
            return f"tf1.15 lacks its attribute {name!r}"
    for name in old.required:
        if name not in node.attrs:
            return f"tf1.15 has no default for its attribute {name!r}"
    for name, choices in old.choices.items():
        if choices and (unknown := [item for item in _items(values.get(name)) if _code(item) not in choices]):
            return f"in tf1.15, its attribute {name!r} cannot be {_shown(unknown[0])}"
    if not any(_fits(kernel, site) for kernel in old.kernels):
        names = sorted({name for kernel in old.kernels for name in kernel})
        return f"tf1.15 has no CPU kernel for {', '.join(f'{name}={_shown(values.get(name))}' for name in names)}"
    return _limit_of_kernel(site)


def _items(value: object) -> tuple[object, ...]:
    return value if type(value) is tuple else (value,) if isinstance(value, bytes | DType) else ()


def _code(item: object) -> object:
    return item.decode("latin-1") if isinstance(item, bytes) else item.base.value if isinstance(item, DType) else item


def _shown(item: object) -> str:
    return repr(item)[1:80] if isinstance(item, bytes) else str(item)


def _fits(kernel: dict[str, list[int]], site: Site) -> bool:
    return all(_code(item) in types for name, types in kernel.items() for item in _items(site.attrs.get(name)))


def _limit_of_kernel(site: Site) -> str | None:
    """What a kernel refuses or gets wrong, although the registry allows it."""
    node, values = site.node, site.attrs
    if values.get("data_format", b"").startswith(b"NC") and not node.op.startswith("BiasAdd"):
        return "tf1.15 runs this op on a CPU only with the channels last"
    if set(values.get("dilations", ())) - {1} and node.op != "Conv2D":
        return "tf1.15 cannot dilate this op on a CPU"
    dims = [site.shape(ref) or () for ref in node.inputs]
    match node.op:
        case "Conv2D" if len({dims[0][-1:], dims[1][-2:-1]} - {(), (None,)}) > 1:
            return "tf1.15 cannot convolve in groups on a CPU"
        case "Conv2DBackpropInput" if dims[0] == (2,):
            return "tf1.15 needs all four sizes of the result"
        case "GatherV2" if values["batch_dims"] > 0 and values["batch_dims"] >= len(dims[1]):
            return "tf1.15 needs indices that have more axes than `batch_dims`"
        case "MatrixTriangularSolve" if dims[0][:-2] != dims[1][:-2]:
            return "tf1.15 does not broadcast the matrices"
        case "NonMaxSuppressionV5" if np.any(site.value(node.inputs[5]) != 0):
            return "tf1.15 picks other boxes unless `soft_nms_sigma` is the constant 0"
        case "Mean" if values["T"].is_integer and values["T"].numpy.itemsize < 4:
            return "tf1.15 lets the sum overflow"
        case op if op in FUSED_BATCH_NORMS and values["is_training"] and any(dims[3]):
            return "tf1.15 takes no moving statistics in training"
    return None


def _inspect(graph: Graph) -> Iterator[Problem]:
    if graph.versions and (graph.versions.min_consumer > VERSION or VERSION in graph.versions.bad_consumers):
        yield Problem(f"the graph's `versions` forbid GraphDef version {VERSION}, which is that of tf1.15")
    for name, function in graph.functions.items():
        if any(arg.type is DType.invalid for arg in (*function.signature.inputs, *function.signature.outputs)):
            yield Problem(f"function {name!r}: tf1.15 cannot import one whose types depend on attributes", None, name)


TF_1_15 = Target(
    "tf1.15",
    dict.fromkeys(OLD_OPS, _objection),
    rules.RULES,
    prepare=writing.prepare,
    finish=writing.finish,
    inspect=_inspect,
)
