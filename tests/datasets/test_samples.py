"""The files in datasets/, and what seeded damage does to them."""

import gzip
import io
import lzma
import math
import random
import re
import warnings
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import scipy.sparse as sp
from click.testing import CliRunner

from hysysopt import QAP, Model
from hysysopt.cli import main
from hysysopt.datasets import read
from hysysopt.datasets.formats import FORMATS
from hysysopt.datasets.reading import from_bytes

FOLDER = Path(__file__).parents[2] / "datasets"
LISTED = re.findall(r"\| (\w+) \| `hysysopt (.*)`", (FOLDER / "README.md").read_text("utf-8"))
SAMPLES = sorted(path.name for path in FOLDER.glob("sample.*"))
HAVE_NO_COUNT = "sample.coo", "sample.csv", "sample.tsv", "sample.edgelist"
INSERTS = [
    *(bytes([byte]) for byte in b"0123456789-+.,;e \t\n\r\"'#%[]{}<>/:phcn\0\xff"),
    *(b"nan", b"inf", b"1e999", b"9" * 12, b"9" * 19, b"9" * 5000, b"null", b"true", b"[]", b"{}"),
    *(text.encode() for text in "\N{SUPERSCRIPT TWO}\N{ARABIC-INDIC DIGIT ONE}\N{EURO SIGN}"),
]


def test_the_commands_in_the_readme_write_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _, command in LISTED:
        assert CliRunner().invoke(main, command.split()).exit_code == 0, command

    def content(path):
        """HiGHS lays out LP and MPS, and may do so differently in another release."""
        return read(path) if path.suffix in (".lp", ".mps") else path.read_bytes()

    kept = {path.name: content(path) for path in FOLDER.iterdir() if path.suffix != ".md"}
    assert {path.name: content(path) for path in tmp_path.iterdir()} == kept
    assert {format for format, _ in LISTED} == {name for name in FORMATS if FORMATS[name].render}


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: text.rstrip(),
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: text.replace(b"\n", b" \n\n"),
        lambda text: b"\n" + text,
        lambda text: "\N{BYTE ORDER MARK}".encode() + text,
        lambda text: text.decode().encode("utf-8-sig" if text[:1] == b"<" else "utf-16"),
        gzip.compress,
    ],
)
def test_a_resaved_sample_is_the_same_with_or_without_its_suffix(name, resave):
    content = resave((FOLDER / name).read_bytes())
    assert from_bytes(content, Path(name.upper()), None) == read(FOLDER / name)
    if name != "sample.sparse":
        assert from_bytes(content, Path("bare"), None) == read(FOLDER / name)


@pytest.mark.parametrize("name", [name for name in SAMPLES if name not in HAVE_NO_COUNT])
def test_a_sample_cut_anywhere_before_its_last_word_is_refused(name):
    content = (FOLDER / name).read_bytes()
    for size in range(len(content.rstrip()) - len(content.split()[-1]) + 1):
        with pytest.raises(ValueError, match=name):
            from_bytes(content[:size], Path(name), None)


def mutated(content, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        pieces = re.split(rng.choice([rb"(\n)", rb"(\W)", rb"(?s)(.)"]), content)
        k = rng.randrange(len(pieces))
        pieces[k] = rng.choice([b"", pieces[k] * 2, rng.choice(pieces), *rng.sample(INSERTS, 2)])
        content = b"".join(pieces)
    return content


def saved_by(save, *arguments):
    save(file := io.BytesIO(), *arguments)
    return file.getvalue()


def workbook_of(text):
    book = openpyxl.Workbook()
    for line in text.decode().splitlines():
        book.active.append([int(cell) if cell.isdecimal() else cell for cell in line.split(",")])
    return saved_by(book.save)


def mutated_member(content, rng):
    """Damage to the archive itself would only ever be caught by its checksum."""
    source = zipfile.ZipFile(io.BytesIO(content))
    names = [name for name in source.namelist() if "theme" not in name and "docProps" not in name]
    chosen = rng.choice(names)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as target:
        for name in names:
            own = source.read(name)
            target.writestr(name, mutated(own, rng) if name == chosen else own)
    return file.getvalue()


MATRIX = np.array([[1, -2, 0, 4], [-2, 0, 3, 0], [0, 3, 5, 1], [4, 0, 1, 0]])
BAG = b"item,kg,litres,value\ntent,4,1,100\nstove,2,6,5\nlamp,2,5,4\nTotal,8,12,109\n"
QUBO, GRAPH = {"kind": "qubo"}, {"kind": "maxcut"}
MUTATED = {name: ((FOLDER / name).read_bytes(), {}) for name in SAMPLES} | {
    "sample.graph": (b"% a path\n4 2 011\n1 2 5\n1 1 5 3 7\n2 2 7\n4\n", {}),
    "sample.snap.txt": (b"# Nodes: 3 Edges: 3\n# FromNodeId\tToNodeId\n1\t2\n2\t7\n7\t1\n", {}),
    "sample.konect": (b"% bip posweighted\n% 3 2 2\n1 1 0.5 9\n1 2 2 9\n2 2 1 9\n", {}),
    "sample.edges": (
        b"a b {'weight': 4}\n# c\nb c {'weight': np.int64(2), 'to': [1]}\nc a {}\n",
        {},
    ),
    "sample.matrix.csv": (b",a,b,c\na,0,5,2.5\nb,5,0,7\nc,2.5,7,0\n", GRAPH),
    "sample.bare.csv": (b"1,5,2\n0,-1,7\n0,0,3\n", QUBO),
    "sample.terms.csv": (b"i,j,value\n0,0,-1\n0,1,2.5\n1,1,3\n", QUBO),
    "sample.bag.csv": (BAG, {"capacity": [6, 10]}),
    "sample.sums.csv": (b'id;Amount (EUR);note\n1;1.200,5;"a\nb"\n2;7;\n3;9;x\n', {"capacity": 6}),
    "sample.scaled.qubo": (b"c scale : 2.0\nc offset : 10.0\np qubo 0 2 1 1\n0 0 1\n0 1 4\n", {}),
    "sample.npy": (saved_by(np.save, MATRIX), QUBO),
    "sample.npz": (saved_by(sp.save_npz, sp.csr_array(MATRIX)), GRAPH),
    "sample.xlsx": (workbook_of(BAG), {"capacity": [6, 10]}),
    "sample.xz": (lzma.compress(b"3 1\n1 2 1\n"), {}),
}


@pytest.mark.parametrize("name", MUTATED)
def test_a_mutated_sample_gives_a_problem_or_a_clear_error(name):
    rng, (content, options), errors = random.Random(name), MUTATED[name], []
    damaged, n_runs = (mutated_member, 150) if content.startswith(b"PK") else (mutated, 600)
    for _ in range(n_runs):
        path = Path(rng.choice([name, name, "sample"]))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "sample", UserWarning)
            try:
                problem = from_bytes(damaged(content, rng), path, None, **options)
            except ValueError as error:
                errors.append(str(error))
                continue
        x = range(problem.n_variables) if isinstance(problem, QAP) else [1] * problem.n_variables
        if isinstance(problem, Model):
            x = [values[-1] for values in problem.domains.values()]
        assert math.isfinite(problem.evaluate(x))
    assert 0 < len(errors) < n_runs
    assert [each for each in errors if not re.fullmatch(r"sample[.\w]*: .{10,700}", each)] == []
