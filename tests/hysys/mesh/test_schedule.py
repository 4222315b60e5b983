"""How long the annealing mesh's rows are, and when their replicas compete."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hysysopt import HySySOptimizer
from hysysopt.engines.resampling import Resampling
from hysysopt.engines.schedule import Anneal
from hysysopt.hysys.mesh.policies import CouplingsPolicy


def policy():
    """Its shortest anneal has 20 sweeps: two for each of ten columns."""
    settings = HySySOptimizer(n_columns=10)._settings()
    work = SimpleNamespace(seconds_per_step=1e-3 / 15, steps_per_sweep=1, evaluations_per_step=1)
    engine = SimpleNamespace(n_replicas=1, work=work)
    moves = SimpleNamespace(n_variables=1, load_seconds=0)
    return CouplingsPolicy(engine, moves, settings, SimpleNamespace(name="cuda:0"))


def test_an_anneal_that_gains_nothing_is_repeated_three_times():
    lengths, seen = policy(), []
    for least_cost in 5, 4, 4, 9, 4, 4, 3, 3:
        seen.append(lengths._next_length(10**6, longest=0))
        lengths.record([0, least_cost])
    assert seen == [20, 40, 80, 80, 80, 80, 160, 320]


@pytest.mark.parametrize(("room", "length"), [(60, 20), (59, 59), (7, 7)])
def test_the_last_anneal_takes_all_the_room(room, length):
    assert policy()._next_length(room, longest=0) == length


@pytest.mark.parametrize(("room", "length"), [(10**6, 320), (1280, 320), (1279, 160), (60, 20)])
def test_a_resumed_anneal_is_as_long_as_before_if_that_leaves_room(room, length):
    assert policy()._next_length(room, longest=5) == length


@pytest.mark.parametrize(("may_relax", "left"), [(False, 100), (True, 400)])
def test_a_hurried_row_keeps_its_column_and_relaxes_only_to_its_first_speed(may_relax, left):
    row = Anneal(1, 10, 1000, quench=0, done=200)
    row.compress(200)
    assert row.advance(100, np.uint32(0)).first_column == pytest.approx(2, abs=0.05)
    row.compress(10**6, may_relax=may_relax)
    assert row.left == left
    assert row.advance(1, np.uint32(0)).first_column == pytest.approx(6, abs=0.05)


@given(length=st.integers(0, 5000), apart=st.integers(0, 300), a_round=st.integers(1, 700))
def test_selections_are_the_same_however_a_row_is_cut_into_rounds(length, apart, a_round):
    row = Anneal(256, 32, length)
    selection, made = Resampling(row, 38, max(apart, 24), is_on=True), []
    foreseen = list(selection.stops(row.left))
    while n_sweeps := min(a_round, row.left):
        made += [row.done + stop for stop in selection.stops(n_sweeps)]
        row.advance(n_sweeps, np.uint32(0))
    assert made == foreseen
    assert (np.diff([*made, length]) >= max(apart, 24)).all()
    assert bool(made) == (length > max(apart, 24))


def test_too_few_replicas_do_not_compete():
    assert not Resampling(Anneal(8, 32, 1000), 1, 24, is_on=True).stops(1000)
