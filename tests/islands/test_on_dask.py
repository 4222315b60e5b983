"""On a real cluster of two processes, at the loopback address."""

import json
import logging
import os
import signal
import socket
import sys
import threading

import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.model_selection import GridSearchCV

from hysysopt import HySySOptimizer
from hysysopt.cli import cluster, main
from hysysopt.datasets import load_gset
from hysysopt.islands import IslandOptimizer
from hysysopt.model_selection import EachProblem
from hysysopt.study import compare

G11 = load_gset("G11")
SETTING = {"max_evaluations": 1e7, "device": "cpu", "n_threads": 1, "random_state": 0}
# A cluster that loses a worker leaves sockets for the collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local) as client,
    ):
        yield client


def n_tasks(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_studies_and_grid_searches_run_unchanged(client):
    def values():
        optimizer = HySySOptimizer(**SETTING)
        search = GridSearchCV(optimizer, {"max_evaluations": [1e4, 1e5]}, cv=EachProblem())
        scores = search.fit(G11.replicates(2)).cv_results_["mean_test_score"].tolist()
        return scores, [
            row["value"] for row in compare({"a": optimizer}, G11, 3, verbose=False).rows
        ]

    expected, before = values(), n_tasks(client)
    with parallel_config(backend="dask"):
        assert values() == expected
    assert n_tasks(client) > before


def test_the_command_reaches_the_cluster(client):
    line = f"solve G11 --islands 2 --scheduler {client.scheduler.address} --target 564 --json"
    before, outcome = (
        n_tasks(client),
        CliRunner().invoke(main, line.split(), catch_exceptions=False),
    )
    assert G11.evaluate(json.loads(outcome.stdout)["x"]) == 564
    assert n_tasks(client) > before


@pytest.mark.filterwarnings("ignore:An epoch failed")
@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_the_islands_outlive_a_worker_that_is_killed(client):
    victim, *_ = client.run(os.getpid).values()
    killer = threading.Timer(0.02, os.kill, [victim, signal.SIGKILL])
    islands = IslandOptimizer(n_islands=4, **SETTING | {"max_evaluations": 2e8})
    expected = islands.set_params(n_jobs=1).fit(G11).best_
    islands.set_params(n_jobs=None, callback=lambda _: None if killer.ident else killer.start())
    with parallel_config(backend="dask"):
        result = islands.fit(G11).result_
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()
    assert (result.n_evaluations, result.best.x.tolist()) == (2e8, expected.x.tolist())
    assert G11.evaluate(result.best.x) == result.best.value


def test_the_command_says_what_is_missing(monkeypatch):
    def error_of(options):
        outcome = CliRunner().invoke(main, f"solve G11 {options}".split())
        assert outcome.exit_code == 1
        return outcome.stderr

    monkeypatch.setattr(cluster, "_CONNECTING_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        option = f"--scheduler tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert "--scheduler needs --islands" in error_of(option)
        assert "no Dask scheduler at 'tcp://127.0.0.1" in error_of(f"--islands 2 {option}")
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "with its dask extra" in error_of(f"--islands 2 {option}")
