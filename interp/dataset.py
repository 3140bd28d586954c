"""The value of a tf.data op."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NoReturn, TypeAlias

from graphdef.interp.binding import located
from graphdef.interp.budgets import STEP_WORK, spend
from graphdef.interp.program import Context
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError

Element: TypeAlias = Sequence[Array]

# TensorFlow's numbers for a cardinality that is no count.
INFINITE = -1
UNKNOWN = -2


class Dataset:
    """A recipe for a sequence of elements. Nothing is computed until it is iterated, and then anew each time."""

    def __init__(self, context: Context, elements: Callable[[], Iterable[Element]], cardinality: int = UNKNOWN) -> None:
        self._context, self._elements, self.cardinality = context, elements, cardinality

    def __reduce__(self) -> NoReturn:
        raise GraphError("a dataset cannot be pickled")

    def __iter__(self) -> Iterator[Element]:
        try:
            for element in self._elements():
                spend(STEP_WORK)
                yield element
        except Exception as error:
            failure = located(error, self._context.node, self._context.describe())
            raise failure from failure.__cause__


class SliceDataset(Dataset):
    """The rows of some tensors. It keeps those, so that a batch can be cut from them in one piece."""

    def __init__(self, context: Context, components: Element, count: int) -> None:
        super().__init__(context, lambda: ([x[index, ...] for x in components] for index in range(count)), count)
        self.components = components
