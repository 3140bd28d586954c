"""CTC decoders."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, grouped_by_part, length_of, sparse_tensor, with_rank
from graphdef.passes.shapes.sizes import merge_size


@shape_rule("CTCGreedyDecoder", "CTCBeamSearchDecoder")
def decode(logits: Fact, lengths: Fact, *, top_paths: int = 1) -> list[Result]:
    batch = merge_size(with_rank(logits, 3)[1], length_of(lengths, "sequence_length"), "the batch sizes")
    return [*grouped_by_part(sparse_tensor(2) for _ in range(top_paths)), (batch, top_paths)]
