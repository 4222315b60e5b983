"""Collects the solutions that the parts of a search find in one round, for the `Run`."""

import math
from collections.abc import Iterator, Sequence

from hysysopt.core.result import Solution
from hysysopt.core.search import Candidate, Summary
from hysysopt.forms.moves import Moves, unpack
from hysysopt.forms.replicas import Solutions
from hysysopt.hysys.n_best_scan import NBestScan

# Several scans are made in a round only if together they take no more evaluations than this.
_SCANNED_PER_ROUND = 2000


class Findings:
    """The solutions of the round under way, each with the name of the part that found it."""

    def __init__(self, moves: Moves, n_best: int) -> None:
        self._moves, self._n_best = moves, n_best
        self._scan = NBestScan(moves, n_best) if n_best > 1 else None
        self._found: list[tuple[str, Solutions]] = []

    def __bool__(self) -> bool:
        return bool(self._found)

    def clear(self) -> None:
        """Begin a new round."""
        self._found = []

    def add(self, finder: str, solutions: Solutions, mean_cost: float) -> Summary:
        """Store the solutions that one part has found, and return its summary for the trace."""
        self._found.append((finder, solutions))
        violation, cost = solutions.ranks[0].tolist()
        best = math.nan if violation else self._moves.value_of(cost)
        return Summary(finder, best, self._moves.value_of(mean_cost))

    def add_neighbours(
        self, finder: str, incumbents: Sequence[Solution], evaluations: int, seconds: float
    ) -> int:
        """Run n-best scans if they are wanted and fit the limits. Return the evaluations used."""
        if not (scan := self._scan):
            return 0
        cost, n_used = scan.cost, 0
        most = min(evaluations, seconds / self._moves.trial_seconds, max(cost, _SCANNED_PER_ROUND))
        while n_used + cost <= most and (found := scan.scan(incumbents)):
            self._found.append((finder, found))
            n_used += cost
        return n_used

    def candidates(self) -> Iterator[Candidate]:
        """Yield the solutions that may be among the run's best."""
        for finder, solutions in self._found:
            # Where several are wanted, the first few may all be copies of one solution.
            for k in range(len(solutions.bits) if self._n_best > 1 else 1):
                x = unpack(solutions.bits[k], self._moves.n_variables)
                yield self._moves.candidate(x, solutions.ranks[k], finder)
