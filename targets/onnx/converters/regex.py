"""Regular expressions. TensorFlow and ONNX both use the syntax of RE2."""

from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.registry import converter


@converter("StaticRegexFullMatch")
def full_match(build: OnnxBuilder, x: Value, *, pattern: bytes) -> Value:
    return build.op("RegexFullMatch", x, pattern=pattern)
