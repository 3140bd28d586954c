"""One mutation of a specimen, mended."""

from collections.abc import Sequence

import numpy as np

from graphdef.ir.errors import GraphError
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.draft import Unsuitable
from graphdef.testing.mutating.mending import mend
from graphdef.testing.mutating.specimens import Specimen
from graphdef.testing.mutating.table import Edit, Mutation
from graphdef.testing.mutating.workbench import Workbench

_ATTEMPTS = 30


def edited(
    specimen: Specimen, edit: Edit, choose: Choices, *, mends: bool = True, script: Sequence[int] = ()
) -> Specimen | None:
    """The specimen after one edit, or None if the edit has no place in it or leaves it broken."""
    bench = Workbench(specimen, choose, script)
    try:
        with np.errstate(all="ignore"):
            edit(bench)
            if mends:
                mend(bench)
        return bench.frozen()
    except (Unsuitable, GraphError):
        return None


def mutated(specimen: Specimen, options: Sequence[Mutation], choose: Choices) -> tuple[Specimen, str] | None:
    """The specimen after one of these mutations, and the name of that."""
    for _ in range(_ATTEMPTS):
        entry = choose.pick(options)
        child = edited(specimen, entry.edit, choose)
        if child is not None and child.graph != specimen.graph:
            return child, entry.name
    return None
