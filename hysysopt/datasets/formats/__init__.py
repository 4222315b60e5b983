"""File formats, one a file."""

from pathlib import Path

from hysysopt.core import checks
from hysysopt.datasets.formats import (
    biqmac,
    cnf,
    coo,
    dimacs,
    graphs,
    knapsack,
    mtx,
    native,
    orlib,
    qaplib,
    qbsolv,
    rudy,
    subset_sum,
    tables,
)

# The first that holds a kind is the usual one for it.
FORMATS = {
    each.name: each
    for each in (
        rudy.FORMAT,
        dimacs.FORMAT,
        mtx.FORMAT,
        graphs.GRAPHML,
        graphs.GML,
        qbsolv.FORMAT,
        biqmac.FORMAT,
        orlib.FORMAT,
        coo.FORMAT,
        cnf.WEIGHTED,
        cnf.PLAIN,
        knapsack.FORMAT,
        subset_sum.FORMAT,
        qaplib.FORMAT,
        tables.CSV,
        tables.TSV,
        native.FORMAT,
    )
}
BY_SUFFIX = {suffix: each for each in FORMATS.values() for suffix in each.suffixes}
NAME = (
    checks.Allowed(f"one of {', '.join(FORMATS)}", checks.one_of(*FORMATS).contains) | checks.NONE
)


def unzipped(path: Path) -> Path:
    """Return a path without any ".gz" at its end."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path
