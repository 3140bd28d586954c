import re
from pathlib import Path

from support.corpus import RUNNABLE, cases

from graphdef.interp.registry import KERNELS
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP

TESTS = Path(__file__).resolve().parent


def test_every_kernel_has_a_case():
    """TensorFlow cannot give the answer for a random, removed or private op, so a test that names it counts too."""
    recorded = {op for case in cases(*RUNNABLE) for op in re.findall(r'\bop: "(\w+)"', case["graph"])}
    tested = {op for file in TESTS.glob("test_*.py") for op in re.findall(r'"(\w+)"', file.read_text())}
    in_every_function = {EFFECTS_OP, RESULT_OP}  # No file spells these.
    assert sorted(KERNELS.keys() - recorded - tested - in_every_function) == []
