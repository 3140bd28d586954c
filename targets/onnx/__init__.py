"""Export to ONNX. It needs the extra `onnx`."""

from typing import TYPE_CHECKING

from graphdef.ir.lazy import lazy_exports

if TYPE_CHECKING:
    from graphdef.targets.onnx.builder import OnnxBuilder, Value
    from graphdef.targets.onnx.exporting import export
    from graphdef.targets.onnx.refusals import ExportError
    from graphdef.targets.onnx.registry import register_converter
else:
    __getattr__, __dir__ = lazy_exports(
        __name__,
        {
            "graphdef.targets.onnx.builder": "OnnxBuilder Value",
            "graphdef.targets.onnx.exporting": "export",
            "graphdef.targets.onnx.refusals": "ExportError",
            "graphdef.targets.onnx.registry": "register_converter",
        },
    )

__all__ = ["ExportError", "OnnxBuilder", "Value", "export", "register_converter"]
