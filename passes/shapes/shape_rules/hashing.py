"""Fingerprints. The ops that hash into buckets are elementwise."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, first_size

_FINGERPRINT_BYTES = 8


@shape_rule("Fingerprint")
def fingerprint(data: Fact, method: Fact) -> Result:
    return first_size(data), _FINGERPRINT_BYTES
