import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from graphdef.ir.errors import GraphError
from graphdef.ir.ops.strided_slices import resolve_strided_slice
from graphdef.ir.shape import dims_compatible

MASKS = ("begin_mask", "end_mask", "new_axis_mask", "shrink_axis_mask")


def test_masks_become_a_numpy_index():
    masks = {"ellipsis_mask": 2, "new_axis_mask": 4, "shrink_axis_mask": 1, "begin_mask": 8}
    index = resolve_strided_slice((2, 3, 4), [-1, 0, 0, 9], [0, 0, 0, 0], [1, 1, 1, -2], **masks)
    assert index.items == (-1, slice(None), None, slice(None, 0, -2))
    assert index.dims == (3, 1, 2)


def test_an_unknown_size_leaves_the_index_and_the_other_sizes_known():
    assert resolve_strided_slice((None, 5), [1, 1], [3, 3], [1, 1]) == ((slice(1, 3, 1),) * 2, (None, 2))


def test_an_unknown_bound_matters_only_where_it_is_not_masked():
    assert resolve_strided_slice((4,), [None], [2], [1], begin_mask=1) == ((slice(None, 2, 1),), (2,))
    assert resolve_strided_slice((4,), [None], [2], [1]) == (None, (None,))


def test_too_many_indices_fail_whatever_the_sizes_are():
    with pytest.raises(GraphError, match="indexes 2 axes of a tensor of rank 1"):
        resolve_strided_slice((None,), [0, 0], [1, 1], [1, 1])


@given(st.data())
def test_hiding_numbers_never_contradicts_the_real_slice(data):
    def three(numbers):
        return data.draw(st.lists(numbers, min_size=3, max_size=3))

    def hidden(values):
        return tuple(None if data.draw(st.booleans()) else value for value in values)

    shape, strides = tuple(three(st.integers(0, 4))), three(st.sampled_from([1, 2, -1]))
    begin, end = three(st.integers(-3, 3)), three(st.integers(-5, 5))
    masks = {name: data.draw(st.integers(0, 7)) for name in MASKS}
    masks["ellipsis_mask"] = data.draw(st.sampled_from([0, 1, 2, 4]))
    try:
        known = resolve_strided_slice(shape, begin, end, strides, **masks)
    except GraphError:
        assume(False)
    assert np.zeros(shape)[known.items].shape == known.dims
    partial = resolve_strided_slice(*map(hidden, (shape, begin, end, strides)), **masks)
    assert dims_compatible(partial.dims, known.dims)
    assert partial.items in (None, known.items)
