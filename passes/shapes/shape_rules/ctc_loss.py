"""The CTC loss."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, length_of, with_rank
from graphdef.passes.shapes.sizes import merge_size


@shape_rule("CTCLoss", "CTCLossV2")
def ctc_loss(logits: Fact, indices: Fact, values: Fact, lengths: Fact) -> list[Result]:
    steps, batch, classes = with_rank(logits, 3)
    batch = merge_size(batch, length_of(lengths, "sequence_length"), "the batch sizes")
    return [(batch,), (steps, batch, classes)]
