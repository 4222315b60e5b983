"""Public instances against their published values."""

import csv
import gzip

import numpy as np
import pytest

from hysysopt import HySySOptimizer
from hysysopt.datasets import load_gset, read

# These take up to a minute on a CPU.
SLOW = "gset/G22", "gset/G56"


def listed(folder, subfolder):
    with (folder / "index.csv").open() as index:
        rows = [row for row in csv.DictReader(index) if row["path"].startswith(f"{subfolder}/")]
    assert rows
    return rows


@pytest.mark.parametrize(
    "subfolder",
    [
        "gset",
        "khuri",
        "biqmac",
        "orlib",
        "qbsolv",
        "dimod_coo",
        "mtx",
        "satlib",
        "wcnf",
        "knapsack",
    ],
)
def test_each_file_reads_and_solves_to_its_listed_value(subfolder, public_data):
    for row in listed(public_data, subfolder):
        sense = row["sense"] if subfolder == "qbsolv" else None
        for index, value in enumerate(row["best_known"].split(";")):
            problem = read(public_data / row["path"], index=index, sense=sense)
            assert (problem.n_variables, problem.sense) == (int(row["n"]), row["sense"])
            if value and row["path"] not in SLOW:
                target = float(value) + (1e-4 if problem.sense == "min" else -1e-4)
                optimizer = HySySOptimizer(target=target, max_evaluations=1e11, random_state=0)
                found = optimizer.fit(problem).best_
                assert found.feasible
                assert found.value == pytest.approx(float(value), abs=1e-4), row["path"]


@pytest.mark.filterwarnings("ignore:.*weights of nodes")
def test_dimacs_graphs_have_each_edge_once(public_data):
    graphs = [
        read(public_data / row["path"]).to_networkx() for row in listed(public_data, "dimacs")
    ]
    sizes = [(len(graph), graph.size("weight")) for graph in graphs]
    assert sizes == [(11, 20), (25, 160), (200, 14834), (28, 210)]


def test_one_instance_is_the_same_in_each_format(public_data):
    assert read(public_data / "mtx" / "G1.mtx") == load_gset("G1")
    maximised = read(public_data / "orlib" / "bqp50.txt", index=0)
    assert read(public_data / "qbsolv" / "bqp50_1.qubo", sense="max") == maximised


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("G1_stray_header_token", "line 1: expected a header.*got '800 19176 J'"),
        ("G59_truncated", r"line \d+: expected edges.*got '132'"),
        ("G60_no_header", "line 1: expected a header.*got '1 5173 1'"),
    ],
)
@pytest.mark.parametrize("format", [None, "rudy"])
def test_a_damaged_file_is_refused(name, message, format, public_data):
    with pytest.raises(ValueError, match=f"{name}: {message}"):
        read(public_data / "damaged" / name, format)


def test_qoblibs_files(public_data):
    graph = read(public_data / "independent_set" / "C500-9.gph.gz").to_networkx()
    assert (len(graph), graph.size()) == (500, 12418)
    path = public_data / "portfolio" / "uqo_a010_t10_orig_b004_l0.001.qs.gz"
    problem, x = read(path), np.random.default_rng(0).integers(2, size=710)
    lines = [line.split() for line in gzip.decompress(path.read_bytes()).decode().splitlines()]
    entries = [list(map(int, words)) for words in lines if len(words) == 3 and words[0] != "#"]
    total = sum(q * x[i - 1] * x[j - 1] * (1 + (i != j)) for i, j, q in entries)
    assert problem.evaluate(x) == 11_600_000_000 + total


@pytest.mark.parametrize("name", ["p0548.mps", "QPLIB_0067.opb", "ms_04_100_003.lp"])
def test_a_public_model_solves_to_its_listed_value(name, public_data):
    with (public_data / "structured.csv").open() as index:
        (row,) = (row for row in csv.DictReader(index) if row["path"].endswith(f"/{name}.gz"))
    optimizer = HySySOptimizer(target=int(row["best_known"]), time_limit=120, random_state=0)
    best = optimizer.fit(read(public_data / row["path"])).best_
    assert (best.feasible, best.value) == (True, int(row["best_known"]))
