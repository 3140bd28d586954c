"""Running an exported model in ONNX Runtime, with feeds and results as the graph has them."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.extras import import_extra
from graphdef.ir.tensor import to_array
from graphdef.targets.onnx.element_types import onnx_package
from graphdef.targets.onnx.serializing import OnnxModel

_FATAL_ONLY = 4


class OnnxSession:
    """It is an error if ONNX's checker or ONNX Runtime refuses the model."""

    def __init__(self, model: OnnxModel, disabled_optimizers: Sequence[str] = ()) -> None:
        runtime = import_extra("onnxruntime", extra="onnxruntime", purpose="Running an ONNX model")
        options, self._run_options = runtime.SessionOptions(), runtime.RunOptions()
        options.log_severity_level = self._run_options.log_severity_level = _FATAL_ONLY
        # Threads that went on spinning after a run would slow down whatever comes next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # The model itself is not kept, since ONNX Runtime has a copy of its weights.
        self._inputs = [(each, port.slot.dtype) for each, port in zip(model.inputs, model.main.inputs, strict=True)]
        self._outputs, read = model.outputs, model.read_ports()
        # ONNX Runtime wants a feed even for an input that no output needs.
        self._blanks = {
            each.name: np.zeros([n if isinstance(n, int) else 0 for n in each.dims or ()], port.slot.dtype.numpy)
            for each, port in zip(model.inputs, model.main.inputs, strict=True)
            if port not in read
        }
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            path = os.path.join(folder, "model.onnx")
            model.save(path)
            try:
                onnx_package().checker.check_model(path)
                self._session = runtime.InferenceSession(
                    path, options, providers=["CPUExecutionProvider"], disabled_optimizers=list(disabled_optimizers)
                )
            except Exception as error:  # Their errors share no narrower class.
                raise GraphError(f"The exported model does not load: {error!s:.1000}") from None

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Array]:
        given = {name: as_text(x) if x.dtype == object else x for name, x in self._blanks.items() if name not in feeds}
        for terminal, dtype in self._inputs:
            if terminal.name in feeds:
                x = to_array(feeds[terminal.name], dtype)
                x = np.moveaxis(x, -1, 1) if terminal.is_nchw else x
                given[terminal.name] = as_text(x) if x.dtype == object else np.asarray(x, order="C")
        try:
            results = self._session.run(None, given, self._run_options)
        except Exception as error:
            raise GraphError(f"ONNX Runtime says: {error!s:.1000}") from None
        return {
            terminal.name: to_array(np.moveaxis(y, 1, -1) if terminal.is_nchw else y)
            for terminal, y in zip(self._outputs, results, strict=True)
        }


def as_text(x: Array) -> Array:
    try:
        return np.array([(item or b"").decode() for item in x.flat], object).reshape(x.shape)
    except UnicodeDecodeError:
        raise GraphError("ONNX's strings are UTF-8 text, and a feed is not") from None
