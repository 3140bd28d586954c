"""Names the files that people mistake for graphs."""

import re

from graphdef.parser.detection import HEAD_BYTES, first_field, first_tags
from graphdef.parser.schema import LENGTH, VARINT
from graphdef.parser.wire import Buffer

_CHECKPOINT = "Checkpoints hold only weights: load the .meta file or the SavedModel folder that goes with it."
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
    (rb"\x93NUMPY", "a NumPy .npy array", ""),
    (rb"\x80[\x02-\x05][\x95\x8ac}\]]", "a Python pickle", ""),
    (rb'\s*\{\s*"[ -~]+"\s*:', "JSON, such as a Keras or TensorFlow.js model", ""),
)
_SUFFIXES = (
    (r"\.data-\d+-of-\d+$", "the data of a checkpoint", _CHECKPOINT),
    (r"(^|[/\\])keras_metadata\.pb$", "the Keras metadata of a SavedModel", "Load the folder that holds it."),
    (r"(^|[/\\])fingerprint\.pb$", "the fingerprint of a SavedModel", "Load the folder that holds it."),
    (r"\.tfevents\.", "a TensorBoard event log", ""),
)
# The first fields of other messages that are kept as text.
_FIRST_FIELDS = {
    "item entry": ("a label map", ""),
    "model train_config train_input_reader eval_config": ("an object detection pipeline config", ""),
    "model_checkpoint_path all_model_checkpoint_paths": ("the list of a folder's checkpoints", _CHECKPOINT),
    "model_config_list": ("a TensorFlow Serving config", ""),
    "ir_version": ("an ONNX model", ""),
    "layer layers": ("a Caffe network", ""),
    "input_stream output_stream": ("a MediaPipe graph", ""),
    "embeddings": ("a TensorBoard projector config", ""),
}
_ONNX_GRAPH_TAGS = {7 << 3 | LENGTH, 8 << 3 | LENGTH}


def describe_foreign(data: Buffer, source: str) -> str | None:
    """Sentences that say what a file is, if it is of a known kind. For a file that did not read as a graph."""
    head = data[:HEAD_BYTES]
    found = [(what, advice) for start, what, advice in _STARTS if re.match(start, head)]
    found += [named for fields, named in _FIRST_FIELDS.items() if first_field(head) in fields.split()]
    if data[-len(_TABLE_MAGIC) :] == _TABLE_MAGIC:
        found.append(("a checkpoint or its index", _CHECKPOINT))
    if is_onnx(data):
        found.append(("an ONNX model", ""))
    found += [(what, advice) for suffix, what, advice in _SUFFIXES if re.search(suffix, source)]
    return f"this is {found[0][0]}, not a TensorFlow graph. {found[0][1]}".rstrip() if found else None


def is_onnx(data: Buffer) -> bool:
    """It starts as a SavedModel does, but has fields that a SavedModel lacks."""
    tags = first_tags(data)
    return tags[:1] == [1 << 3 | VARINT] and not _ONNX_GRAPH_TAGS.isdisjoint(tags)
