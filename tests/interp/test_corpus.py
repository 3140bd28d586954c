import pytest
from support.corpus import RUNNABLE, assert_gives_answer, grouped

GROUPS = grouped(*RUNNABLE)


@pytest.mark.parametrize("group", GROUPS)
def test_the_reference_backend_agrees_with_tensorflow(group):
    for case in GROUPS[group]:
        assert_gives_answer(case)
