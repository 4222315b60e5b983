"""The base class of all problems.

A *stack* is an array of shape (k, n_variables) with one solution in each row.
"""

import copy
import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hysysopt.core import checks

_MOST_LISTED = 3


class Violation(NamedTuple):
    """A violated constraint: its ``value`` lies outside the range from ``lb`` to ``ub``."""

    name: str
    value: float
    lb: float
    ub: float

    def __str__(self) -> str:
        is_low = self.value < self.lb
        side, bound = ("below", self.lb) if is_low else ("above", self.ub)
        return f"{self.name} is {self.value:.15g}" + f", {side} {bound:.15g}" * math.isfinite(bound)


def in_brief(violations: list[Violation]) -> str:
    """Return the first few violations in words."""
    rest = len(violations) - _MOST_LISTED
    return "; ".join(map(str, violations[:_MOST_LISTED])) + f"; and {rest:,} more" * (rest > 0)


class StandIn(NamedTuple):
    """A problem over bits that methods search in place of another. Both have the same ranks."""

    problem: "Problem"
    encode: Callable[[NDArray[Any]], NDArray[Any]]
    """Turns a stack of the other problem's solutions into bits."""
    decode: Callable[[NDArray[Any]], NDArray[Any]]


class Problem(ABC):
    """An immutable, picklable instance of an optimisation problem.

    Attributes
    ----------
    n_variables : int
    labels : tuple
        ``labels[i]`` names ``x[i]``.
    sense : {"min", "max"}
    name : str or None
    best_known : int, float or None
        For reports and scores. No search reads it, or the name.
    """

    _optimizer: ClassVar[str]
    """The name of the optimiser that suits this kind best."""
    _columns_used: str | None = None
    """For a problem that was read from a table: which columns it was made of, in words."""

    def __init__(
        self,
        labels: Sequence[Hashable],
        *,
        sense: str,
        name: str | None,
        best_known: float | None,
    ) -> None:
        """Finish building. A subclass calls this last, since it freezes the object."""
        checks.one_of("min", "max").check("sense", sense)
        (checks.TEXT | checks.NONE).check("name", name)
        (checks.NUMBER | checks.NONE).check("best_known", best_known)
        self.n_variables = len(labels)
        self.sense = sense
        self.name = name
        self.best_known = None if best_known is None else checks.plain_number(best_known)
        self.replicate = 0
        self._labels = labels
        self._frozen = True

    @cached_property
    def labels(self) -> tuple[Hashable, ...]:
        return tuple(self._labels)

    def evaluate(self, x: ArrayLike) -> Any:
        """Return the value of one solution, or an array of the values of a stack of them."""
        values = self._evaluate(self.as_stack(x))
        return values if np.ndim(x) == 2 else values.item()

    def is_feasible(self, x: ArrayLike) -> Any:
        """Return whether one solution, or each of a stack of them, satisfies every constraint."""
        feasible = self._violations(self.as_stack(x)) == 0
        return feasible if np.ndim(x) == 2 else feasible.item()

    def decode(self, x: ArrayLike) -> Any:
        """Return one solution in terms of the problem's labels."""
        stack = self.as_stack(x)
        if np.ndim(x) == 2:
            raise ValueError(f"x must be one solution; got a stack of {len(stack)}.")
        return self._decode(stack[0])

    def replicates(self, n: int) -> list[Self]:
        """Return ``n`` copies that one ``random_state`` solves with different random streams."""
        checks.whole(1).check("n", n)
        return [self._with(replicate=index) for index in range(int(n))]

    def _with(self, **attributes: Any) -> Self:
        """Return a copy that shares the content, with other attributes."""
        changed = copy.copy(self)
        vars(changed).update(attributes)
        return changed

    def _digest(self) -> str:
        """Return a hash of the objective that is the same in every process and release."""
        digest = hashlib.sha256(f"{type(self).__name__} {self.sense} {self.n_variables}".encode())
        for part in map(np.asarray, self._lasting_content()):
            # SciPy picks the width of its indices by version and platform.
            wide = "<f8" if part.dtype.kind == "f" else "<i8"
            digest.update(f"{part.shape}".encode() + part.astype(wide).tobytes())
        return digest.hexdigest()[:16]

    def _lasting_content(self) -> tuple[Any, ...]:
        """Return the content for `_digest`, which must not depend on the process."""
        return self._content()

    def same_content(self, other: "Problem") -> bool:
        """Return whether ``other`` poses the same problem, whatever its name or replicate."""
        return (
            type(self) is type(other)
            and self.sense == other.sense
            and self.labels == other.labels
            and len(self._content()) == len(other._content())
            and all(map(np.array_equal, self._content(), other._content()))
        )

    def measure(self, stack: NDArray[np.number]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the violation and the value of each row of a stack that `as_stack` has checked."""
        return self._violations(stack), self._evaluate(stack)

    def identity(self, x: NDArray[np.number]) -> bytes:
        """Return bytes that two vectors share only if they are the same solution."""
        return x.tobytes()

    @property
    def _stand_in(self) -> StandIn | None:
        return None

    @property
    def _searched(self) -> Any:
        """The problem that a method gets: this one, or its stand-in."""
        return self._stand_in.problem if self._stand_in else self

    @property
    def is_thread_safe(self) -> bool:
        """Whether several threads may evaluate at once."""
        return True

    def runs_on_gpu(self) -> bool:
        """Return whether the objective compiles for the GPU that is present."""
        return True

    def _check_runs_on(self, device: str) -> None:  # noqa: B027
        """Raise an error that says why, if the objective cannot run on the named device."""

    def proves_optimal(self, x: NDArray[np.number], value: float) -> bool:
        """Return whether ``x``, whose value is given, attains a bound and so is optimal."""
        return False

    @property
    def _bound(self) -> float | None:
        """A value that no feasible solution can beat, if one is known without a search."""
        return None

    def _is_last_resort(self, x: NDArray[np.number]) -> bool:
        """Return whether ``x`` should lose a tie against any other solution of the same value."""
        return False

    def _trivial_solutions(self) -> NDArray[np.number]:
        """Return a stack of solutions that are often feasible where a search finds none."""
        return np.empty((0, self.n_variables), np.int64)

    def _probe_points(self) -> NDArray[np.number] | None:
        """Return solutions at which to evaluate a user's function, to detect later edits to it.

        Return None if `_digest` already covers the whole objective. See `hysysopt.core.stale`.
        """
        return None

    def _violations(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        """Return how far each solution is from being feasible, as the kernels count it."""
        return np.zeros(len(stack), np.int64)

    def _broken(self, x: NDArray[np.number]) -> list[Violation]:
        """Return the hard constraints that one solution breaks."""
        return []

    def _broken_soft(self, x: NDArray[np.number]) -> list[Violation]:
        """Return the soft constraints that one solution breaks."""
        return []

    @abstractmethod
    def as_stack(self, x: ArrayLike, name: str = "x") -> NDArray[np.number]:
        """Return a checked copy of one or many solutions, of shape (k, n_variables)."""

    @abstractmethod
    def to_bytes(self, stack: NDArray[np.number]) -> bytes:
        """Return solutions as they are stored and sent. Checkpoints depend on this layout."""

    @abstractmethod
    def from_bytes(self, content: bytes) -> NDArray[np.number]:
        """Undo `to_bytes`."""

    @abstractmethod
    def _evaluate(self, stack: NDArray[np.number]) -> NDArray[np.number]: ...

    @abstractmethod
    def _decode(self, x: NDArray[np.number]) -> Any: ...

    @abstractmethod
    def _content(self) -> tuple[Any, ...]:
        """Return the arrays and numbers that define the objective."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[np.object_]:
        """Raise a helpful error if a single problem is passed where scikit-learn needs a list.

        Its search tools would convert the problem to an array, and then fail obscurely. Conversion
        to an array of objects is allowed.
        """
        if dtype != np.dtype(object):
            raise TypeError(
                "scikit-learn's tools need a list of problems, one for each sample. Write "
                "search.fit(problem.replicates(5)), with cv=EachProblem() from "
                "hysysopt.model_selection."
            )
        holder = np.empty((), object)
        holder[()] = self
        return holder

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Problem)
            and self.replicate == other.replicate
            and self.same_content(other)
        )

    def __hash__(self) -> int:
        return hash((type(self), self.n_variables, self.replicate))

    def __setattr__(self, name: str, value: Any) -> None:
        if "_frozen" in vars(self):
            raise AttributeError(f"A {type(self).__name__} is immutable; build a new one.")
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached properties out of a pickle: they are larger than the problem itself."""
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        replicate = f", replicate {self.replicate}" if self.replicate else ""
        return f"<{type(self).__name__}{name} of {self._size_in_words()}{replicate}>"

    def _size_in_words(self) -> str:
        return f"{self.n_variables} variables"
