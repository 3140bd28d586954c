"""Names the files that people mistake for graphs."""

import os
import re
from collections.abc import Iterator

from graphdef.ir.errors import GraphError
from graphdef.ir.wire import ByteSource
from graphdef.parser.detection import HEAD_BYTES, first_field, is_onnx

CHECKPOINT_ADVICE = (
    "A checkpoint holds only weights: load the .meta file or the SavedModel folder that goes with it. "
    "`graphdef weights` lists or exports the weights alone."
)
_KERAS = "Export it from Keras with model.export(folder), and load that folder."
_ARCHIVE = "Unpack it, and load the graph or the SavedModel folder inside."
_TABLE_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")

# A pattern for the start of the file, what such a file is, and what to do about it.
_STARTS = (
    (rb"version https://git-lfs\.", "a Git LFS pointer", "Fetch the file itself with `git lfs pull`."),
    (rb"(?is)\s*(<!--.*?-->\s*)?<(!doctype html|html|head|body)\b", "an HTML page", "Download the raw file instead."),
    (rb"\s*<\?xml", "an XML document", ""),
    (rb"(?s)....TFL3", "a TensorFlow Lite model", "Load the graph that it was converted from."),
    (rb"\x89HDF\r\n", "an HDF5 file, such as a Keras .h5 model", _KERAS),
    (rb"(?s)PK\x03\x04.{26}(metadata\.json|config\.json|model\.weights)", "a Keras .keras model", _KERAS),
    (rb"(?s)PK\x03\x04.{26}[ -~]*/data\.pkl", "a PyTorch model", ""),
    (rb"(?s)PK\x03\x04.{26}[ -~]*\.npy", "a NumPy .npz archive", ""),
    (rb"PK\x03\x04", "a zip archive", _ARCHIVE),
    (rb"(?s).{257}ustar(\x0000|  \x00)", "a tar archive", _ARCHIVE),
    (rb"BZh[1-9]1AY|\xfd7zXZ\x00|\x28\xb5\x2f\xfd", "compressed with bzip2, xz or zstd", "Decompress it first."),
    (rb"(?s).*\bnode:? *\{\s*calculator:", "a MediaPipe graph", ""),
    (rb"[\s -~]*\x1b\[[\d;]*m", "text with a terminal's colour codes", "Save it without them."),
    (rb"\x93NUMPY", "a NumPy .npy array", ""),
    (rb"\x80[\x02-\x05][\x95\x8ac}\]]", "a Python pickle", ""),
    (rb'\s*\{\s*"[ -~]+"\s*:', "JSON, such as a Keras or TensorFlow.js model", ""),
)
_SUFFIXES = (
    (r"\.data-\d+-of-\d+$", "the data of a checkpoint", CHECKPOINT_ADVICE),
    (r"(^|[/\\])keras_metadata\.pb$", "the Keras metadata of a SavedModel", "Load the folder that holds it."),
    (r"(^|[/\\])fingerprint\.pb$", "the fingerprint of a SavedModel", "Load the folder that holds it."),
    (r"\.tfevents\.", "a TensorBoard event log", ""),
)
# The first fields of other messages that are kept as text.
_FIRST_FIELDS = {
    "item entry": ("a label map", ""),
    "model train_config train_input_reader eval_config": ("an object detection pipeline config", ""),
    "model_checkpoint_path all_model_checkpoint_paths": ("the list of a folder's checkpoints", CHECKPOINT_ADVICE),
    "model_config_list": ("a TensorFlow Serving config", ""),
    "ir_version": ("an ONNX model", ""),
    "layer layers": ("a Caffe network", ""),
    "input_stream output_stream": ("a MediaPipe graph", ""),
    "op": ("a list of op definitions", ""),
    "embeddings": ("a TensorBoard projector config", ""),
}
# Suffixes that promise a format which is never written.
_PROMISES = {
    "tflite lite": "a TensorFlow Lite model",
    "h5 hdf5 hdf keras": "a Keras model",
    "onnx ort": "an ONNX model",
    "pt pth torchscript": "a PyTorch model",
    "mlmodel mlpackage": "a Core ML model",
    "engine trt uff": "a TensorRT model",
    "caffemodel": "a Caffe model",
    "mlir": "MLIR",
    "meta": "a MetaGraph",
    "ckpt index": "a checkpoint",
    "npy npz safetensors gguf": "a file of arrays",
    "pkl pickle joblib": "a Python pickle",
    "json yaml yml xml": "JSON, YAML or XML",
    "zip tar tgz bz2 xz zst 7z": "an archive",
    "dot svg png jpg jpeg pdf html": "a picture or a page",
}


def refuse_foreign_name(name: str) -> None:
    """Refuse to write a GraphDef under a name that promises something else."""
    _, dot, suffix = name.lower().removesuffix(".gz").rpartition(".")
    for suffixes, what in _PROMISES.items():
        if dot and suffix in suffixes.split():
            raise GraphError(
                f"cannot write {name}: the suffix .{suffix} promises {what}, but the file would hold a GraphDef. "
                "End the name in .pb for binary or .pbtxt for text."
            )


def ends_as_table(path: str | os.PathLike[str]) -> bool:
    """Whether a file is the index of a checkpoint, or a checkpoint in the old format."""
    with open(path, "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - len(_TABLE_MAGIC), 0))
        return file.read() == _TABLE_MAGIC


def holds_trained_weights(path: str | os.PathLike[str]) -> str | None:
    """What a file is, if it is a Keras model or the table of a checkpoint."""
    if ends_as_table(path):
        return "a checkpoint or its index"
    with open(path, "rb") as file:
        head = file.read(HEAD_BYTES)
    return next((what for start, what, advice in _STARTS if advice is _KERAS and re.match(start, head)), None)


def describe_foreign(data: ByteSource, source: str) -> str | None:
    """Sentences that say what a file is, where that can be told. For a file that did not read as a graph."""
    for what, advice in _guesses(data, source):
        return f"this is {what}, not a TensorFlow graph. {advice}".rstrip()
    return None


def _guesses(data: ByteSource, source: str) -> Iterator[tuple[str, str]]:
    head = data[:HEAD_BYTES]
    yield from ((what, advice) for start, what, advice in _STARTS if re.match(start, head))
    if data[-len(_TABLE_MAGIC) :] == _TABLE_MAGIC:
        yield "a checkpoint or its index", CHECKPOINT_ADVICE
    if is_onnx(data):
        yield "an ONNX model", ""
    yield from ((what, advice) for suffix, what, advice in _SUFFIXES if re.search(suffix, source))
    yield from (named for names, named in _FIRST_FIELDS.items() if first_field(head) in names.split())
