"""The value of a tf.data op."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NoReturn, TypeAlias

from graphdef.interp.binding import located
from graphdef.interp.budgets import STEP_WORK, spend
from graphdef.interp.errors import RunError, RunLimitError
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
        return _Reading(self._context, self._elements)


class EndedByError(RunError):
    """An error has ended a dataset, which cannot go on to the element after it."""


# Unlike a generator, these go on after an error, as TensorFlow's iterators do.
_RESUMING = (map, filter, type(iter(int, 0)))


class _Reading:
    __slots__ = ("_context", "_elements", "_has_ended", "_start")

    def __init__(self, context: Context, start: Callable[[], Iterable[Element]]) -> None:
        self._context, self._start, self._has_ended = context, start, False
        self._elements: Iterator[Element] | None = None

    def __iter__(self) -> Iterator[Element]:
        return self

    def __next__(self) -> Element:
        try:
            if self._has_ended:
                raise EndedByError("it has failed, and must be initialised again")
            spend(STEP_WORK)
            if self._elements is None:
                self._elements = iter(self._start())
            return next(self._elements)
        except StopIteration:
            raise
        except BaseException as error:
            self._has_ended = not isinstance(self._elements, (*_RESUMING, _Reading))
            if not isinstance(error, Exception):
                raise
            failure = located(error, self._context.node, self._context.describe())
            raise failure from failure.__cause__


def attempts(source: Dataset) -> Iterator[Element | RunError]:
    """Each element, or the error that it failed with."""
    elements = iter(source)
    while True:
        try:
            yield next(elements)
        except StopIteration:
            return
        except (EndedByError, RunLimitError):
            raise
        except RunError as error:
            yield error


def succeeded(attempt: Element | RunError) -> Element:
    if isinstance(attempt, RunError):
        raise attempt
    return attempt


class SliceDataset(Dataset):
    """The rows of some tensors. It keeps those, so that a batch can be cut from them in one piece."""

    def __init__(self, context: Context, components: Element, count: int) -> None:
        super().__init__(context, lambda: ([x[index, ...] for x in components] for index in range(count)), count)
        self.components = components
