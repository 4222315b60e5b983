"""Estimating how long a user's objective takes, which decides how much work a round is given."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hysysopt.core.limits import Limits
from hysysopt.core.search import UNLIMITED
from hysysopt.core.throughput import ROUND_SECONDS
from hysysopt.device.clock import Clock
from hysysopt.forms.moves import Moves
from hysysopt.forms.replicas import Replicas
from hysysopt.hysys.population import CALL_SECONDS, Population

_N_TRIALS = 4
# No call of a Python function from a kernel is quicker than this many seconds.
_FASTEST_PYTHON = 5e-6
_CALLS_PER_ROUND = 4, 1000


class Speed(NamedTuple):
    """The Moves with corrected time estimates, and the evaluations spent on correcting them."""

    moves: Moves
    n_evaluations: int = 0
    evaluated: Replicas | None = None
    """The solution that was timed. It is kept, since a call of the objective may be expensive."""


def learn_speed(moves: Moves, limits: Limits, clock: Clock, rng: np.random.Generator) -> Speed:
    """Time a user's functions on one random solution, if there is a time limit.

    Without a time limit the clock must not influence the search, or the same seed would give
    different results. The budget is then the only hint: a user who allows few calls probably has a
    slow function.
    """
    if not moves.is_opaque:
        return Speed(moves)
    if limits.time_limit == math.inf or limits.budget < 4 * _N_TRIALS:
        if not moves.in_python:
            return Speed(moves)
        fewest, most = _CALLS_PER_ROUND
        calls = limits.budget // 100 if limits.budget < UNLIMITED else fewest
        seconds = ROUND_SECONDS / min(max(calls, fewest), most)
        return Speed(replace(moves, load_seconds=seconds, trial_seconds=seconds))
    timed = Population(moves, 1, rng)
    bits, least = timed.random_bits(), _FASTEST_PYTHON * moves.in_python
    timed.budget, started = limits.budget, clock()
    timed.admit(bits)
    load = trial = max(clock() - started - 2 * CALL_SECONDS, moves.load_seconds, least)
    if moves.functions.is_incremental:
        # A climb of no steps builds the kernel, which must not be timed.
        timed.climb(0, 0)
        started = clock()
        timed.climb(0, _N_TRIALS)
        trial = max((clock() - started - 2 * CALL_SECONDS) / _N_TRIALS, moves.trial_seconds, least)
    corrected = replace(moves, load_seconds=load, trial_seconds=trial)
    return Speed(corrected, limits.budget - timed.budget, timed.members())
