"""The types that TensorFlow's CPU kernels take, from the data that `tools/generate_cpu_types.py` writes."""

import functools
import json
from pathlib import Path

from graphdef.ir.dtypes import DType


def has_cpu_kernel(op: str, attr: str, dtype: DType) -> bool:
    """False if the op has CPU kernels and none takes this type for the attribute, whatever its signature allows."""
    types = _records().get(op, {}).get(attr)
    return types is None or dtype.value in types


@functools.cache
def _records() -> dict[str, dict[str, list[int]]]:
    return dict(map(json.loads, Path(__file__).with_suffix(".jsonl").read_text(encoding="ascii").splitlines()))
