"""What the meshes over the Moves form share: their size, and solutions in and out of a `Bank`."""

from typing import Any

import numpy as np

from hysysopt.core.compiling import inline
from hysysopt.core.devices import Device
from hysysopt.hysys.bank import Bank, Batch
from hysysopt.hysys.mesh.base import Harvest, harvest_size, n_that_fit, with_runners_up
from hysysopt.problems.moves import Moves, n_words
from hysysopt.problems.ranks import best_first


def n_in_memory(moves: Moves, device: Device) -> int:
    """Return how many solutions a mesh has the memory for."""
    return n_that_fit(Bank.row_bytes(moves), device)


def harvest_from(
    bits: Any, ranks: Any, n_emigrants: int, n_best: int, n_variables: int, device: Device
) -> Harvest:
    """Return the best of the first solutions on the device, given their ranks on the host."""
    count = harvest_size(len(ranks), n_emigrants, n_best, n_variables)
    rows = with_runners_up(best_first(ranks, count), ranks, n_best)
    gathered = device.empty((len(rows), n_words(n_variables)), np.uint32)
    device.for_each(_gather, gathered.size, bits, device.upload(rows), gathered)
    return Harvest(Batch(device.download(gathered), ranks[rows]), ranks[:, 1].mean())


@inline
def copy_member(members: Bank, member: int, bank: Bank, row: int) -> None:
    """Put a member of the micro-GA into a row of the mesh."""
    bank.ranks[row, 0], bank.ranks[row, 1] = members.ranks[member, 0], members.ranks[member, 1]
    for word in range(members.bits.shape[1]):
        bank.bits[row, word] = members.bits[member, word]
    for k in range(members.sums.shape[1]):
        bank.sums[row, k] = members.sums[member, k]
    for k in range(members.activities.shape[1]):
        bank.activities[row, k] = members.activities[member, k]


@inline
def _gather(item: int, arguments: tuple[Any, Any, Any]) -> None:
    bits, rows, gathered = arguments
    k, word = divmod(item, gathered.shape[1])
    gathered[k, word] = bits[rows[k], word]
