"""How a command writes an ONNX model."""

from collections.abc import Mapping
from typing import Any

from graphdef.cli.terminal import say, status_line, warn
from graphdef.ir.graph import Graph


def write_onnx(graph: Graph, path: str, feeds: Mapping[str, Any] | None, **options: Any) -> bool:
    """Check the model, on these feeds unless they are None. Write it unless it is wrong, and say whether it was."""
    from graphdef.targets.onnx.exporting import translate
    from graphdef.testing.comparing.exports import compare_export

    with status_line("exporting"):
        model = translate(graph, **options)
    with status_line("checking"):
        comparison = None if feeds is None else compare_export(graph, model, feeds)
    if comparison is not None:
        (say if comparison.ok else warn)(comparison.message)
    if comparison is not None and comparison.status == "different":
        return False
    if comparison is None or not comparison.ok:
        warn("The result is unchecked.")
    with status_line(f"writing {path}"):
        model.save(path)
    return True
