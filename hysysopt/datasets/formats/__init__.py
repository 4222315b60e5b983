"""The registry of file formats. Each module here reads and writes one format, or a few alike."""

from hysysopt.core import checks
from hysysopt.datasets.formats import (
    arrays,
    biqmac,
    cnf,
    coo,
    dimacs,
    graphs,
    json_files,
    knapsack,
    metis,
    mip,
    mtx,
    opb,
    orlib,
    qaplib,
    qbsolv,
    rudy,
    subset_sum,
    tables,
    workbooks,
)

# The order matters: `write` takes the first format that can hold a kind as its default.
FORMATS = {
    each.name: each
    for each in (
        rudy.FORMAT,
        dimacs.FORMAT,
        metis.FORMAT,
        mtx.FORMAT,
        graphs.GRAPHML,
        graphs.GML,
        qbsolv.FORMAT,
        biqmac.FORMAT,
        orlib.FORMAT,
        biqmac.QS,
        coo.FORMAT,
        json_files.BQM,
        json_files.BQPJSON,
        cnf.WEIGHTED,
        cnf.PLAIN,
        knapsack.FORMAT,
        subset_sum.FORMAT,
        qaplib.FORMAT,
        tables.CSV,
        tables.TSV,
        tables.EDGE_LIST,
        workbooks.FORMAT,
        arrays.NPY,
        arrays.NPZ,
        json_files.NATIVE,
        mip.LP,
        mip.MPS,
        opb.FORMAT,
    )
}
BY_SUFFIX = {suffix: each for each in FORMATS.values() for suffix in each.suffixes}
NAME = (
    checks.Allowed(f"one of {', '.join(FORMATS)}", checks.one_of(*FORMATS).contains) | checks.NONE
)
