import io

import networkx as nx
import numpy as np
import pytest

from hysysopt import HySySOptimizer, MaxCut, RandomSearchOptimizer, Result, Solution
from hysysopt.datasets import load_gset, make_mmdp
from hysysopt.study import (
    compare,
    plot_convergence,
    plot_cut,
    plot_hit_rates,
    plot_time_to_target,
    plot_timings,
    plots,
)

figures = pytest.importorskip("matplotlib.figure")


@pytest.fixture
def ax():
    figure = figures.Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO(), format="svg")


@pytest.fixture(scope="module")
def result():
    return HySySOptimizer(max_evaluations=1e7, random_state=0).fit(load_gset("G14")).result_


@pytest.fixture(scope="module")
def study():
    methods = {"$^$": HySySOptimizer(), "_random": RandomSearchOptimizer(max_evaluations=500)}
    return compare(methods, {"easy": make_mmdp(1), "$_$": make_mmdp(8)}, 3, verbose=False)


def test_convergence_shows_the_mesh_and_the_micro_ga_apart(result, ax):
    assert plot_convergence(result, ax) is ax
    lines = {line.get_label(): line.get_xydata() for line in ax.lines}
    for label, component in ("mesh", "mesh"), ("\N{GREEK SMALL LETTER MU}GA", "micro_ga"):
        rows = result.trace[result.trace["component"] == component]
        assert lines[f"{label}, mean"][:, 1].tolist() == rows["mean"].tolist()
    assert lines["best so far"][-1].tolist() == [1e7, result.best.value]
    assert 2500 < ax.get_ylim()[0] < result.best.value < ax.get_ylim()[1]


def test_convergence_takes_a_bare_result(ax):
    plot_convergence(Result(Solution([1], 3), seconds=2.0), ax, x="seconds")
    assert ax.lines[0].get_xydata()[-1].tolist() == [2, 3]


def test_hit_rates(study, ax):
    assert [bar.get_height() for bar in plot_hit_rates(study, ax).patches] == [100, 100, 100, 0]
    assert len(ax.get_legend().get_texts()) == 2


@pytest.mark.parametrize(("problem", "ends"), [(None, [100, 50]), ("$_$", [100, 0])])
def test_time_to_target_rises_to_the_hit_rate(problem, ends, study, ax):
    lines = plot_time_to_target(study, ax, problem=problem).lines
    assert [line.get_ydata()[-1] for line in lines] == ends
    assert all((np.diff(line.get_xydata(), axis=0) >= 0).all() for line in lines)


def test_timings_are_shares_of_the_wall_time(result, ax):
    heights = [bar.get_height() for bar in plot_timings(result, ax).patches]
    assert heights == pytest.approx([100 * t / result.seconds for t in result.timings.values()])
    assert {"mesh", "micro_ga", "transfer", "migration"} <= result.timings.keys()


def test_timings_of_a_study_are_by_problem(study, ax):
    bars = plot_timings(study, ax, optimizer="_random").patches[:2]
    runs = [each["_random"] for each in study._runs.values()]
    shares = [np.mean([100 * r.timings["setup"] / r.seconds for r in each]) for each in runs]
    assert [bar.get_height() for bar in bars] == pytest.approx(shares)


def test_a_cut_marks_the_edges_between_its_sides(ax):
    problem = MaxCut(nx.relabel_nodes(nx.cycle_graph(5), {0: "$^$"}))
    uncut, cut, nodes = plot_cut(problem, [0, 1, 0, 1, 1], ax).collections
    assert (len(uncut.get_segments()), len(cut.get_segments())) == (1, 4)
    assert len(np.unique(nodes.get_facecolors(), axis=0)) == 2


def test_without_axes_there_are_new_ones(result):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    assert plot_timings(result) is pyplot.gca()
    pyplot.close()


def test_errors_name_the_cure(result, monkeypatch):
    with pytest.raises(TypeError, match="takes a Study; got Result"):
        plot_hit_rates(result)
    with pytest.raises(ValueError, match="give pos"):
        plot_cut(load_gset("G55"), np.zeros(5000))
    monkeypatch.setattr(plots, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"\[plot\]"):
        plot_timings(result)
