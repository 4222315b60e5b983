"""A start for a knapsack that is too large to solve: the greedy set, with its core solved exactly.

The best set differs from the greedy one in few items, and mostly in those whose value per weight is
near that of the first item that does not fit (Balas and Zemel, 1980). Those are the *core*.
"""

from collections.abc import Iterator

import numpy as np

from hysysopt.exact.items import ReducedItems

# The sizes to try: how many items a core has before the first that does not fit, and as many after.
_SIZES = 128, 64, 32, 14


def cores_of(items: ReducedItems) -> Iterator[ReducedItems]:
    """Yield ever smaller cores, with all other items taken as in the greedy set."""
    order, is_taken = items.greedy_choice()
    critical = int(is_taken[order].argmin())
    for size in _SIZES:
        # Where value and weight are correlated, the nearest items all weigh about the same. Items
        # at growing distances are needed to fill the knapsack exactly.
        far = np.geomspace(size // 2, len(order) + size, size // 2).astype(int)
        distances = np.append(np.arange(size // 2), far)
        places = np.unique(critical + np.append(distances, -1 - distances))
        yield items.part(order[places[(places >= 0) & (places < len(order))]], is_taken)
