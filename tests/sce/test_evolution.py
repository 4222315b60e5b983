"""The record of a run is replayed against the method's rules, written out naively."""

from collections import Counter
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest

from hysysopt import SCEOptimizer
from hysysopt.datasets import make_rastrigin
from hysysopt.sce.shuffling import merge_sort

N, M = 2, 5


def moved(complex_, ranks, factor):
    points = np.array([complex_[rank][1] for rank in ranks])
    centroid = points[:-1].mean(axis=0)
    return centroid + factor * (points[-1] - centroid)


def outcomes(complex_, trials, bounds):
    """Yield each simplex that explains the next trials, with how many of them the step takes."""
    points = np.array([point for _, point in complex_])

    def is_in(point, low, high):
        return ((low <= point) & (point <= high)).all()

    def is_random(point):
        return is_in(point, points.min(axis=0), points.max(axis=0))

    for ranks in combinations(range(M), N + 1):
        reflected, worst = moved(complex_, ranks, -1), complex_[ranks[-1]][0]
        is_inside = is_in(reflected, *bounds.T)
        if not (np.allclose(trials[0][1], reflected) if is_inside else is_random(trials[0][1])):
            continue
        if trials[0][0] <= worst:
            yield ranks, 1, is_inside
        elif len(trials) > 1 and np.allclose(trials[1][1], moved(complex_, ranks, 0.5)):
            if trials[1][0] <= worst:
                yield ranks, 2, is_inside
            elif len(trials) > 2 and is_random(trials[2][1]):
                yield ranks, 3, is_inside


def evolved(complex_, trials, bounds, n_steps=M):
    """Yield each complex that can come of these trials. A random point hides its simplex."""
    if not n_steps or not trials:
        yield from [(complex_, [])] * (not n_steps and not trials)
        return
    for ranks, n_taken, is_inside in outcomes(complex_, trials, bounds):
        after = [*complex_[: ranks[-1]], *complex_[ranks[-1] + 1 :], trials[n_taken - 1]]
        for end, steps in evolved(sorted(after), trials[n_taken:], bounds, n_steps - 1):
            yield end, [(ranks, n_taken, is_inside), *steps]


def first_shuffle(device, n_complexes):
    problem = make_rastrigin(N)
    optimizer = SCEOptimizer(
        n_complexes, keep_evaluations=True, device=device, random_state=0, kstop=2, pcento=1e9
    )
    rows = pd.DataFrame(optimizer.fit(problem).result_.evaluations)
    assert rows["value"].to_numpy() == pytest.approx(problem.evaluate(rows[["x0", "x1"]].values))
    rows["trial"] = list(zip(rows["value"], zip(rows["x0"], rows["x1"], strict=True), strict=True))
    return problem.bounds, rows.groupby(["shuffle", "complex"])["trial"].agg(list)


def test_each_complex_is_dealt_its_ranks_and_evolves_by_the_rules(device):
    bounds, trials = first_shuffle(device, 300)
    population, kinds = sorted(trials[0].sum()), Counter()
    assert len(population) == 300 * M
    for k in range(300):
        _, steps = next(evolved(population[k::300], trials[1, k], bounds))
        kinds.update(step[1:] for step in steps)
    assert len(kinds) == 6


def test_the_second_shuffle_deals_out_what_the_complexes_kept(device):
    bounds, trials = first_shuffle(device, 2)
    population = sorted(trials[0].sum())
    ends = [[end for end, _ in evolved(population[k::2], trials[1, k], bounds)] for k in (0, 1)]
    pooled = [sorted(one + other) for one in ends[0] for other in ends[1]]
    assert any(all(any(evolved(p[k::2], trials[2, k], bounds)) for k in (0, 1)) for p in pooled)


def test_a_simplex_favours_the_better_ranks(device):
    """Each complex's first step is a fresh draw, seen whenever its reflection stays inside."""
    chances = Counter()
    for ranks in permutations(range(M), N + 1):
        weights = [M - rank for rank in ranks]
        left = 15 - np.cumsum([0, *weights[:-1]])
        chances[tuple(sorted(ranks))] += np.prod(weights / left)
    bounds, trials = first_shuffle(device, 1500)
    population, seen, expected = sorted(trials[0].sum()), Counter(), Counter()
    for k in range(1500):
        for ranks, chance in chances.items():
            reflected = moved(population[k::1500], ranks, -1)
            expected[ranks] += chance * (abs(reflected) <= bounds[:, 1]).all()
            seen[ranks] += abs(reflected - trials[1, k][0][1]).max() < 1e-9
    assert all(abs(seen[each] - mean) < 4 * mean**0.5 for each, mean in expected.items())


@pytest.mark.parametrize("count", [1, 2, 3, 8, 77, 1025])
def test_the_merge_sort_is_a_stable_argsort(opened, count):
    costs = np.random.default_rng(count).choice([-1.5, 0.0, 2.0, 3.0, np.inf], count)
    order = opened.empty((count,), np.int32)
    merge_sort(opened.upload(costs), order, opened)
    assert opened.download(order).tolist() == sorted(range(count), key=costs.__getitem__)
