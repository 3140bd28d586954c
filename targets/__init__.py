"""What other programs load: ONNX, OpenCV and older TensorFlow."""

from typing import TYPE_CHECKING

from graphdef.ir.lazy import lazy_exports

if TYPE_CHECKING:
    from graphdef.targets.fitting import lower
    from graphdef.targets.registry import find_target, register_target
    from graphdef.targets.target import Site, Target
else:
    __getattr__, __dir__ = lazy_exports(
        __name__,
        {
            "graphdef.targets.fitting": "lower",
            "graphdef.targets.registry": "find_target register_target",
            "graphdef.targets.target": "Site Target",
        },
    )

__all__ = ["Site", "Target", "find_target", "lower", "register_target"]
