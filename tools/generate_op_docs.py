"""Write docs/ops.md from the registry of kernels."""

import sys
import textwrap
from collections import defaultdict
from pathlib import Path

from graphdef.interp.registry import KERNELS

TARGET = Path(__file__).resolve().parent.parent / "docs" / "ops.md"
INTRODUCTION = """\
# Ops

The reference backend runs these {count} ops, and the other backends fall back on it. `graphdef summary` names the
ops of a model that are not here, and [own-ops.md](own-ops.md) shows how to add one.
[differences.md](differences.md) lists where results depart from TensorFlow's.

`python tools/generate_op_docs.py` writes this page.
"""


def page():
    families = defaultdict(list)
    for op, function in KERNELS.items():
        families[function.__module__].append(op)
    sections = [INTRODUCTION.format(count=len(KERNELS))]
    for module, ops in sorted(families.items()):
        about = sys.modules[module].__doc__.splitlines()[0]
        names = textwrap.fill(", ".join(f"`{op}`" for op in sorted(ops)), 120)
        sections.append(f"## {module.rpartition('.')[2]}\n\n{about}\n\n{names}\n")
    return "\n".join(sections)


if __name__ == "__main__":
    TARGET.write_text(page())
