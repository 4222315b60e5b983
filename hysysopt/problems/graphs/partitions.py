"""The base class of the kinds that split the nodes into classes: colouring and k-cut."""

from abc import abstractmethod
from collections.abc import Mapping, Set
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.problem import StandIn
from hysysopt.forms.programs.encoding import Encoding
from hysysopt.forms.programs.program import Integers
from hysysopt.problems.base import as_rows
from hysysopt.problems.bits import MAX_VARIABLES
from hysysopt.problems.choices import ChoicesProblem, renumbered
from hysysopt.problems.graphs.base import GraphKind

MOST_CLASSES = 10**6


class Partition(GraphKind):
    """``x[i]`` is the class of node i, from 0. Renumbering the classes gives the same solution."""

    _k: int | None
    """The number of classes, or None if it is free."""

    def _keep_k(self, k: int | None, name: str, n_nodes: int) -> None:
        self._k = None if k is None else int(k)
        if self._k and n_nodes * min(self._k, n_nodes) > MAX_VARIABLES:
            raise ValueError(
                f"{name} times the number of nodes must be at most {MAX_VARIABLES:,}; "
                f"got {self._k:,} and {n_nodes:,}."
            )

    @abstractmethod
    def _over_bits(self) -> ChoicesProblem:
        """Return the problem that methods search."""

    @cached_property
    def _stand_in(self) -> StandIn:
        problem = self._over_bits()
        encode = partial(_bits, problem.encoding, int(problem.choices.starts[1]))
        return StandIn(problem, encode, partial(_classes, problem.encoding))

    def as_stack(self, x: Any, name: str = "x") -> Integers:
        if isinstance(x, tuple | list) and x and all(isinstance(each, Set) for each in x):
            if sum(map(len, x)) != self.n_variables:
                raise ValueError(f"The sets of {name} must have each node exactly once.")
            x = {node: number for number, nodes in enumerate(x) for node in nodes}
        if isinstance(x, Mapping):
            for stray in x.keys() ^ {*self.labels}:
                raise ValueError(f"{name} must have each node as a key, and no other: {stray!r}.")
            x = [x[label] for label in self.labels]
            # Classes with names, or with other numbers, are numbered as they appear.
            numbers = {each: number for number, each in enumerate(dict.fromkeys(x))}
            if not all(isinstance(c, Integral) and 0 <= int(c) < self._n_classes for c in numbers):
                x = [numbers[each] for each in x]
        array, k = as_rows(self, x, name, f"{self.n_variables} integers"), self._n_classes
        is_class = np.zeros(array.shape, bool)
        if array.dtype.kind in "biuf":
            is_class = array == np.clip(np.nan_to_num(array), 0.0, k - 1).astype(np.int64)
        for wrong in array[~is_class][:1].tolist():
            raise ValueError(f"{name} must hold integers from 0 to {k - 1}; got {wrong!r}.")
        return array.astype(np.int64)

    @property
    def _n_classes(self) -> int:
        return self._k or self.n_variables

    @property
    def _stored_type(self) -> np.dtype:
        return np.min_scalar_type(self._n_classes - 1).newbyteorder("<")

    def to_bytes(self, stack: NDArray[Any]) -> bytes:
        return stack.astype(self._stored_type).tobytes()

    def from_bytes(self, content: bytes) -> Integers:
        stored = np.frombuffer(content, self._stored_type)
        return stored.reshape(-1, self.n_variables).astype(np.int64)

    def identity(self, x: NDArray[Any]) -> bytes:
        return self.to_bytes(renumbered(x[None]))

    @cached_property
    def _ends(self) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
        return self._edges.tocoo().coords

    def _are_within(self, stack: NDArray[Any]) -> NDArray[np.bool_]:
        """Return (n_solutions, n_edges): whether both ends of each edge are in one class."""
        narrow = stack.astype(self._stored_type)
        return narrow.take(self._ends[0], axis=1) == narrow.take(self._ends[1], axis=1)

    def _content(self) -> tuple[Any, ...]:
        return self._edges.indptr, self._edges.indices, self._edges.data, self._k or 0


def _bits(encoding: Encoding, k: int, classes: NDArray[Any]) -> NDArray[np.uint8]:
    return encoding.bits(np.minimum(renumbered(classes), k - 1))


def _classes(encoding: Encoding, bits: NDArray[Any]) -> Integers:
    return renumbered(encoding.values(bits))
