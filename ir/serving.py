"""What a graph remembers of the model that it was loaded from, so that it can be saved as one again."""

from attrs import field, frozen

from graphdef.ir.frozen import EMPTY, FrozenDict, Message, freeze
from graphdef.ir.node import Node
from graphdef.ir.tensor import Tensor


@frozen
class Endpoint:
    """A signature, whose keys are the graph's public names that start with `prefix`. `declared` is its SignatureDef."""

    name: str
    prefix: str = ""
    declared: Message = field(factory=Message)


@frozen
class Vocabulary:
    """The keys and values that the node `reader` took from the file at `path`, within the model's folder."""

    path: str
    reader: Node
    keys: Tensor
    values: Tensor


@frozen
class Serving:
    """`files` has the content of the model's assets, by their paths within its folder."""

    endpoints: tuple[Endpoint, ...] = ()
    vocabularies: tuple[Vocabulary, ...] = ()
    files: FrozenDict[str, bytes] = field(default=EMPTY, converter=freeze, repr=False)
