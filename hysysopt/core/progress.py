"""The progress line of a verbose fit."""

import math
import sys
import textwrap

from tqdm import tqdm

from hysysopt.core.limits import Counters, Limits
from hysysopt.core.presolve_report import PresolveReport
from hysysopt.core.result import Solution
from hysysopt.core.search import UNLIMITED


class Progress:
    """Shows the best value on standard error, with a bar where the end is known."""

    def __init__(self, limits: Limits, presolve: PresolveReport | None = None) -> None:
        """What presolve has found, if anything, is shown above the line."""
        if presolve and presolve.has_findings:
            print(textwrap.indent(str(presolve), "presolve "), file=sys.stderr)
        self._limits = limits
        bounded = limits.time_limit < math.inf or limits.max_evaluations < UNLIMITED
        self._line = tqdm(
            total=1.0,
            ascii=True,
            miniters=0,
            # tqdm draws nothing on a terminal that reports no size, as some containers' do.
            ncols=79,
            nrows=24,
            bar_format="{percentage:3.0f}%|{bar:20}| {desc}" if bounded else "{desc}",
        )

    def show(self, counters: Counters, best: Solution | None) -> None:
        """Bring the line up to date. tqdm limits how often it is drawn."""
        found = f"best {best.value:.15g}" if best else "no solution"
        if best and not best.feasible:
            found = f"nearest {best.value:.15g}, infeasible,"
        self._line.set_description_str(
            f"{found} after {counters.seconds:.1f} s, {counters.n_evaluations:.3g} evaluations",
            refresh=False,
        )
        done = max(
            counters.seconds / self._limits.time_limit,
            counters.n_evaluations / self._limits.max_evaluations,
        )
        self._line.update(min(done, 1.0) - self._line.n)

    def close(self) -> None:
        self._line.close()
