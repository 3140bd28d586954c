import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphdef as gd
from graphdef.ir import NameUniquer

VALID = {"tensorflow": r"[A-Za-z0-9.][A-Za-z0-9_.\-/]*", "xla": r"[A-Za-z_][A-Za-z0-9_.\-]*"}
NAMES = st.lists(st.text("ab_.1 0/\n²", max_size=6), max_size=40)


def names_for(wanted, *args, **options):
    return list(map(NameUniquer(*args, **options).unique, wanted))


def test_it_counts_on_from_a_numeric_suffix():
    assert names_for(["foo", "foo", "foo.54", "foo"], separator=".") == ["foo", "foo.1", "foo.54", "foo.55"]


def test_a_long_separator_is_one_unit():
    assert names_for(["a", "a", "a__7", "a", "a_9", "a"], "__") == ["a", "a__1", "a__7", "a__8", "a_9", "a__9"]


def test_each_alphabet_mends_names_its_own_way():
    wanted = ["", "a b/c", "_x", "1x"]
    assert names_for(wanted) == ["name", "a_b/c", "n_x", "1x"]
    assert names_for(wanted, alphabet="xla") == ["name", "a_b_c", "_x", "_x_1"]


@pytest.mark.parametrize(("separator", "alphabet"), [(" ", "tensorflow"), (":", "tensorflow"), ("/", "xla")])
def test_a_separator_outside_the_alphabet_is_refused(separator, alphabet):
    with pytest.raises(gd.GraphError, match="separator"):
        NameUniquer(separator, alphabet=alphabet)


@given(NAMES, NAMES, st.sampled_from(["_", ".", "__", "", "1", "._", "a"]), st.sampled_from(sorted(VALID)))
def test_names_are_valid_and_never_repeat(taken, wanted, separator, alphabet):
    names = names_for(wanted * 2, separator, alphabet=alphabet, taken=taken)
    assert len(set(names)) == len(names)
    assert not set(names) & set(taken)
    assert all(re.fullmatch(VALID[alphabet], name) for name in names)
