"""The files of a Model: LP, MPS, OPB and the native format."""

import gzip
import math
import re
import warnings

import highspy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hysysopt import QUBO, Linear, Model, OneHot, Polynomial
from hysysopt.datasets import read, write
from tests import models

LP = """\\ A comment
Maximize
 obj: 3 x + 2 y#1 + 4 one + [ 2 x^2 - 6 x * y#1 ] / 2
Subject To
 wood: 2 x + y#1 + rest = 7.5
 x - y#1 >= -1
Bounds
 one = 1
 y#1 <= 2
General
 x y#1
End
"""
MPS = """NAME plan
ROWS
 N obj
 G least
COLUMNS
 M 'MARKER' 'INTORG'
 x obj 1 least 1
 y obj 2 least 1
 M 'MARKER' 'INTEND'
RHS
 r least 1 obj -3
RANGES
 r least 2
BOUNDS
 UP b x 4
ENDATA
"""
OPB = """* #variable= 4 #constraint= 2
min: +2 x1 ~x2 x3 -3 x2
  +1 ~x1 ;
* A comment; with a semicolon
1 x1 +2 x2 x2 >= +1;
-1 x3 ~x1 +1 x2=0 ;
"""


def values_of(model, labels=None):
    """Return the value of each feasible solution, by its values in the order of ``labels``."""
    every = np.stack(np.meshgrid(*model.domains.values()), -1).reshape(-1, model.n_variables)
    every = every[model.is_feasible(every)]
    ordered = every[:, [*map(model.labels.index, labels or model.labels)]]
    return dict(zip(map(tuple, ordered.tolist()), model.evaluate(every).tolist(), strict=True))


def test_an_lp_file(saved):
    model = read(saved(LP, "a.lp"))
    assert (model.sense, model.domains) == ("max", {"x": range(4), "y#1": range(3)})
    pairs = [(x, y) for x in range(4) for y in range(3) if 2 * x + y <= 7.5 and x - y >= -1]
    assert values_of(model) == {(x, y): 3 * x + 2 * y + 4 + x * x - 3 * x * y for x, y in pairs}
    assert model._constraints.names == ("wood", "constraints[1]")


def test_an_mps_file(saved):
    pairs = [(x, y) for x in range(5) for y in range(2) if 1 <= x + y <= 3]
    assert values_of(read(saved(MPS, "a.mps"))) == {(x, y): x + 2 * y + 3 for x, y in pairs}


@pytest.mark.parametrize(
    ("profit", "most", "sense", "best"),
    [
        ("5.000000000000e+00", "3.000000000000e+00", "max", 15),
        ("5.000000000000e-01", "3.000000000000e+00", "max", 1.5),
        ("-5.000000000000e0", "3.000000000000e0", "min", -15),
        ("-5.000000000000e-1", "3.000000000000e0", "min", -1.5),
    ],
    ids=["PuLP 3", "PuLP 3, a fraction", "PuLP 4", "PuLP 4, a fraction"],
)
def test_a_profit_that_pulp_maximises(saved, profit, most, sense, best):
    text = (
        "*SENSE:Maximize\nNAME p\nROWS\n N OBJ\nCOLUMNS\n MARK 'MARKER' 'INTORG'\n"
        f" x OBJ {profit}\n MARK 'MARKER' 'INTEND'\nRHS\nBOUNDS\n UP BND x {most}\nENDATA\n"
    )
    model = read(saved(text, "a.mps"))
    assert (model.sense, values_of(model)[3,]) == (sense, best)


@pytest.mark.parametrize(("bound", "values"), [("2.5", range(3)), ("10E20", range(4))])
def test_an_integers_bound_may_be_a_fraction_or_huge(bound, values, saved):
    assert read(saved(MPS.replace("UP b x 4", f"UI b x {bound}"), "a.mps")).domains["x"] == values


@pytest.mark.parametrize(
    ("equation", "bounds", "cost"),
    [("c = 1", "", 6), ("49 c = 1", "", 6 / 49), ("-2 c = 1", "c free", -3), ("c = -1", "", None)],
)
def test_an_equation_fixes_a_continuous_variable(equation, bounds, cost, saved):
    text = f"Minimize\n x + 6 c\nSubject To\n {equation}\nBounds\n {bounds}\nBinary\n x\nEnd\n"
    expected = {} if cost is None else {(0,): cost, (1,): 1 + cost}
    assert values_of(read(saved(text, "a.lp"))) == pytest.approx(expected)


def test_thirds_of_twelve_digits_add_up_to_one(saved):
    text = "Minimize\n x\nSubject To\n 0.333333333333 x + 0.666666666667 y = 1\nBinary\n x y\nEnd\n"
    assert values_of(read(saved(text, "a.lp"))) == {(1, 1): 1}


def naive_opb(text, x):
    """Return the value of a solution, or None if it is infeasible."""
    value = 0
    for statement in re.sub(r"(?m)^\s*\*.*", "", text).split(";")[:-1]:
        total, term = 0, 0
        left, relation, right = [*re.split(r"([<>]?=)", statement), None, None][:3]
        for word in re.findall(r"~?x\d+|[-+]?\s*\d+", left):
            if "x" in word:
                term *= x[int(word.strip("~x")) - 1] ^ ("~" in word)
            else:
                total, term = total + term, int("".join(word.split()))
        total += term
        if relation is None:
            value = total
        elif not {">=": total >= int(right), "<=": total <= int(right)}.get(
            relation, total == int(right)
        ):
            return None
    return value


def check_reads_as_the_naive_evaluator(model, text):
    n = model.n_variables
    for x in np.random.default_rng(0).integers(2, size=(40, n)).tolist():
        assert (model.evaluate(x) if model.is_feasible(x) else None) == naive_opb(text, x)


def test_an_opb_file(saved):
    model = read(saved(OPB, "a.opb"))
    assert model.labels == ("x1", "x2", "x3", "x4")
    assert len(values_of(model)) == 6
    check_reads_as_the_naive_evaluator(model, OPB)


def test_a_mutated_opb_file_is_read_rightly_or_refused(saved):
    rng, n_read = np.random.default_rng(0), 0
    pieces = [*" \n;*+-~x=0123456789", ">=", "<=", " x3", " +7", "min:", ".5", "9" * 20, "é", ""]
    for _ in range(1500):
        text = OPB[OPB.index("\n") + 1 :] if rng.random() < 0.5 else OPB
        for place in rng.integers(len(text), size=rng.integers(1, 4)):
            text = text[:place] + rng.choice(pieces) + text[place + rng.integers(3) :]
        try:
            model = read(saved(text, "a.opb"))
        except ValueError:
            continue
        if model.n_variables < 100:
            check_reads_as_the_naive_evaluator(model, text)
            n_read += 1
    assert 100 < n_read < 1000


@pytest.mark.parametrize("text", [LP, MPS, OPB], ids=["lp", "mps", "opb"])
def test_the_content_tells_the_format_however_it_is_saved(text, saved):
    suffix = {LP: "lp", MPS: "mps", OPB: "opb"}[text]
    clean, windows = read(saved(text, f"a.{suffix}")), text.replace("\n", "\r\n")
    for content in (
        gzip.compress(text.encode()),
        windows.encode("utf-8-sig"),
        windows.encode("utf-16"),
    ):
        assert read(saved(content, "no_suffix")) == clean


@pytest.mark.parametrize("text", [LP, MPS, OPB], ids=["lp", "mps", "opb"])
def test_a_file_that_is_cut_short_is_refused(text, saved):
    suffix = {LP: "lp", MPS: "mps", OPB: "opb"}[text]
    for size in range(len(text) - 2):
        with pytest.raises(ValueError, match=f"a.{suffix}: "):
            read(saved(text[:size], f"a.{suffix}"))


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (LP, "End", "SOS\n s: S1:: x:1 y#1:2\nEnd", "line 12: SOS constraints are not supported"),
        (LP, "End", "Semi\n y#1\nEnd", "'y#1' is semi-continuous"),
        (LP, " x - y#1", " x = 1 -> y#1", "line 6: indicator constraints"),
        (LP, " x - y#1", " [ x * y#1 ]", "line 6: quadratic constraints"),
        (LP, " x - y#1", " x + 2", "line 6: .* constant .*; move the constant"),
        (LP, " x - y#1", " 1e-13 x", "HiGHS warns: .*1e-13"),
        (LP, " x - y#1", " x - rest", "'rest' is continuous.*MIP solver"),
        (LP, " x - y#1", " 2 (x - y#1)", r"does not group terms, as in '\(x'"),
        (LP, ">= -1", ">= -1;", "line 6 ends with a semicolon"),
        (LP, LP, " \n", "empty"),
        (MPS, MPS, "", "empty"),
        (MPS, " UP b x 4", " UP b x 4\n UI b x 2.5", "duplicate"),
        (LP, "+ rest", "- rest", "'x' needs an upper bound"),
        (LP, "<= 2", "<= -2", "'y#1' has no value from 0 to -2"),
        (MPS, "ENDATA", "SOS\n S1 SOS s\n x 1\n y 2\nENDATA", "SOS not supported"),
        (MPS, "ENDATA", "INDICATORS\n IF least y 1\nENDATA", "INDICATORS"),
        (MPS, "ENDATA", " SC b y 3\nENDATA", "'y' is semi-continuous"),
        (MPS, "COLUMNS", "LAZYCONS\n L lazy\nCOLUMNS", "section LAZYCONS"),
        (MPS, " y obj 2 least 1", " y obj 2 least 1\n y least 3", "duplicate nonzero 3"),
        (OPB, "-3 x2", "-3.5 x2", "line 2: expected a term"),
        (OPB, "#variable= 4", "#variable= 2", "promises 2 variables"),
        (OPB, "#variable= 4", "#variable= 4000000000", "from 1 to 100,000,000 variables"),
        (OPB, "1 x1 +2", "[5] 1 x1 +2", "WBO"),
        (OPB, "-3 x2", f"-{2**60} x2", "could overflow"),
        (OPB, "-3 x2", f"-{2**64} x2", "64 bits"),
    ],
)
def test_nothing_is_dropped_in_silence(text, old, new, message, saved):
    suffix = {LP: "lp", MPS: "mps", OPB: "opb"}[text]
    with pytest.raises(ValueError, match=message):
        read(saved(text.replace(old, new), f"a.{suffix}"))


def test_a_product_of_many_negations_is_refused_at_once(saved):
    with pytest.raises(ValueError, match="Multiplying out the products"):
        read(saved(f"min: 1 {' '.join(f'~x{j + 1}' for j in range(40))};", "a.opb"))


SHAPES = {
    "json": (list(models.DOMAINS), list(models.NUMBERS), {}),
    "lp": (["bits", "integers"], list(models.NUMBERS), {"degree": 2, "row_degree": 1, "soft": 0}),
    "opb": (["bits"], ["whole"], {"soft": 0, "sense": "min"}),
}
SHAPES["mps"] = SHAPES["lp"]


@pytest.mark.parametrize("suffix", ["json", "lp", "mps.gz", "opb.xz"])
@given(data=st.data(), n=st.integers(1, 5), seed=st.integers(0, 10_000))
def test_a_round_trip_keeps_every_value(suffix, tmp_path_factory, data, n, seed):
    domains, numbers, shape = SHAPES[suffix.partition(".")[0]]
    drawn = (data.draw(st.sampled_from(each)) for each in (domains, numbers))
    model = models.random_case(*drawn, n, seed, **shape).model
    path = tmp_path_factory.getbasetemp() / f"a.{suffix}"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* loses the names of constraints")
        write(model, path)
    copy = read(path)
    assert (copy.labels, copy.sense, values_of(copy)) == (
        model.labels,
        model.sense,
        values_of(model),
    )
    assert copy == model or suffix != "json"


@pytest.mark.parametrize("suffix", ["lp", "mps"])
def test_highs_solves_what_is_written(suffix, tmp_path):
    for seed in range(8):
        case = models.random_case("integers", "real", 5, seed, degree=1, row_degree=1, soft=0)
        with warnings.catch_warnings(action="ignore"):
            write(case.model, tmp_path / f"a.{suffix}")
        highs = highspy.Highs()
        highs.silent()
        highs.readModel(str(tmp_path / f"a.{suffix}"))
        highs.run()
        assert highs.getObjectiveValue() == pytest.approx(case.best_values()[0])


@pytest.mark.parametrize("suffix", ["lp", "mps"])
def test_labels_become_names_that_the_format_allows(suffix, tmp_path):
    labels = ("a", 1), "two words", "end", "e1", "1x", "é\n+", 5, "x" * 300, "RHS", "MARKER"
    constraint = Linear(dict.fromkeys(labels, 1), ub=3, name="st")
    model = Model({(label,): k for k, label in enumerate(labels)}, constraints=constraint)
    with pytest.warns(UserWarning, match=r"loses the labels \(\('a', 1\) becomes 'a_1'\)"):
        write(model, tmp_path / f"a.{suffix}")
    assert values_of(read(tmp_path / f"a.{suffix}")) == values_of(model)


@pytest.mark.parametrize(
    ("suffixes", "objective", "others", "message"),
    [
        ("lp mps", {("a", "b", "c"): 1}, {}, "a term of degree 3"),
        ("lp mps", {}, {"domains": {"a": models.SPIN}}, r"domain range\(-1, 2, 2\) of 'a'"),
        ("lp mps", {}, {"constraints": Polynomial({("a", "b"): 1}, ub=0, name="c")}, "products in"),
        ("lp mps", {("a",): 2**53 + 1}, {}, r"may pass 2\*\*53"),
        ("lp mps", {}, {"constraints": Linear({"a": 1e-15}, ub=0)}, "1e-15"),
        ("lp mps opb", {}, {"constraints": OneHot(["a"], weight=1, name="c")}, "soft constraint c"),
        ("opb", {("a",): 1}, {"sense": "max"}, "the sense 'max'"),
        ("opb", {}, {"domains": {"a": range(3)}}, "only bits, and 'a'"),
        ("opb", {("a",): math.pi}, {}, "only whole numbers, and the objective has 3.14"),
    ],
)
def test_a_writer_names_what_its_format_cannot_hold(suffixes, objective, others, message, tmp_path):
    for suffix in suffixes.split():
        with pytest.raises(ValueError, match=f"Cannot write this Model: .*{message}"):
            write(Model(objective, **others), tmp_path / f"a.{suffix}")
    assert not [*tmp_path.iterdir()]


def test_the_native_format_keeps_the_soft_constraints_of_a_qubo(tmp_path):
    constraints = [OneHot([0, 1], weight=2.5, name="wish"), Linear({0: 1}, ub=0)]
    write(problem := QUBO([[1, 2], [0, 3]], constraints=constraints), tmp_path / "a.json")
    assert (
        read(tmp_path / "a.json") == problem != QUBO([[1, 2], [0, 3]], constraints=constraints[1:])
    )
