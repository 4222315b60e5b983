import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hysysopt.forms.ranks import best_first

RANKS = st.lists(st.tuples(st.sampled_from([0, 0, 1, 2]), st.integers(-3, 3)), min_size=1)


@given(RANKS, st.integers(0, 12) | st.none())
def test_the_best_come_first_and_ties_in_their_order(ranks, count):
    expected = sorted(range(len(ranks)), key=ranks.__getitem__)[:count]
    assert best_first(np.array(ranks), count).tolist() == expected
