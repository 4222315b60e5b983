import numpy as np
import pytest

from hysysopt import MMDP


def test_a_block_has_goldbergs_values():
    by_ones = MMDP(1).evaluate(np.tri(7, 6, -1, dtype=int))
    assert by_ones.tolist() == [1, 0, 0.360384, 0.640576, 0.360384, 0, 1]


@pytest.mark.parametrize("permutation", [range(5), [0, 0, 1, 2, 3, 4], range(1, 7)])
def test_a_bad_permutation(permutation):
    with pytest.raises(ValueError, match="each of 0 to 5 once"):
        MMDP(1, permutation=permutation)


@pytest.mark.parametrize("k", [0, 1.5, 10**8])
def test_a_bad_size(k):
    with pytest.raises(ValueError, match="k must be"):
        MMDP(k)
