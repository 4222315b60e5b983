import csv
import hashlib
from pathlib import Path

import numpy as np
import pytest

from hysysopt.datasets import load_gset, read
from hysysopt.datasets.gset import recipes


def checksum(problem):
    edges = problem._pairs.tocoo()
    rows = sorted(
        zip(*(each.tolist() for each in (edges.row + 1, edges.col + 1, edges.data)), strict=True)
    )
    text = f"{problem.n_variables} {len(rows)}\n" + "".join(f"{u} {v} {w}\n" for u, v, w in rows)
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("G1", "5df24ccf0a35ed6e"),
        ("G6", "24b15b91195d9fb4"),
        ("G11", "5072bfcdbac70ec2"),
        ("G14", "a46a10d317d817c1"),
        ("G18", "6cf9352852bd2bba"),
        ("G48", "cde7c6805507fa3a"),
        ("G63", "5991575f4709c883"),
        ("G70", "e29268c10f6184df"),
        ("G81", "4b088e20c86a13df"),
    ],
)
def test_one_graph_of_each_family_has_the_published_files_checksum(name, published):
    assert checksum(load_gset(name)).startswith(published)


def test_all_72_graphs_have_their_published_checksums_and_cuts(public_data):
    with (public_data.parent / "reference" / "gset.csv").open() as table:
        published = {row["name"]: row for row in csv.DictReader(table)}
    assert published.keys() == recipes().keys()
    for name, row in published.items():
        graph = load_gset(name)
        assert (checksum(graph), graph.best_known) == (row["sha256"], int(row["best_known"])), name


@pytest.mark.parametrize(("name", "value"), [("G59", 6088), ("G63", 27_051)])
def test_the_manuals_cuts_are_above_the_best_known(name, value):
    sides = (Path(__file__).parents[2] / f"docs/benchmarks/{name}-{value}.txt").read_text().strip()
    graph = load_gset(name)
    edges = graph._pairs.tocoo()
    cut = sum(w for u, v, w in zip(*edges.coords, edges.data, strict=True) if sides[u] != sides[v])
    assert cut == value > graph.best_known


@pytest.mark.parametrize("name", ["G1", "G11", "G14", "G22", "G56"])
def test_a_generated_graph_equals_its_published_file(name, public_data):
    assert read(public_data / "gset" / name).same_content(load_gset(name))


def test_names_are_in_either_case():
    assert (load_gset("g11").name, len(recipes())) == ("G11", 72)


@pytest.mark.parametrize("name", ["G68", "", 1, np.nan])
def test_an_unknown_name_lists_the_known_ones(name):
    with pytest.raises(ValueError, match="name must be G1 to G67, G70, G72, G77, G81 or K2000"):
        load_gset(name)
