"""The files in datasets/, and what seeded damage does to them."""

import gzip
import random
import re
import warnings
from pathlib import Path

import pytest
from click.testing import CliRunner

from hysysopt import QAP
from hysysopt.cli import main
from hysysopt.datasets import read
from hysysopt.datasets.formats import FORMATS
from hysysopt.datasets.reading import from_bytes

FOLDER = Path(__file__).parents[2] / "datasets"
LISTED = re.findall(r"\| (\w+) \| `hysysopt (.*)`", (FOLDER / "README.md").read_text("utf-8"))
SAMPLES = sorted(path.name for path in FOLDER.glob("sample.*"))
HAVE_NO_COUNT = "sample.coo", "sample.csv", "sample.tsv"
INSERTS = [
    *(bytes([byte]) for byte in b"0123456789-+.,;e \t\n\r\"'#%[]{}<>/:phcn\0\xff"),
    *(b"nan", b"inf", b"1e999", b"9" * 12, b"9" * 19, b"9" * 5000, b"null", b"true", b"[]", b"{}"),
    *(text.encode() for text in "\N{SUPERSCRIPT TWO}\N{ARABIC-INDIC DIGIT ONE}\N{EURO SIGN}"),
]


def test_the_commands_in_the_readme_write_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _, command in LISTED:
        assert CliRunner().invoke(main, command.split()).exit_code == 0, command
    kept = {path.name: path.read_bytes() for path in FOLDER.iterdir() if path.suffix != ".md"}
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == kept
    assert {format for format, _ in LISTED} == set(FORMATS)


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


@pytest.mark.parametrize("name", SAMPLES)
def test_a_mutated_sample_gives_a_problem_or_a_clear_error(name):
    rng, content, errors = random.Random(name), (FOLDER / name).read_bytes(), []
    for _ in range(600):
        path = Path(rng.choice([name, name, "sample"]))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "sample", UserWarning)
            try:
                problem = from_bytes(mutated(content, rng), path, None)
            except ValueError as error:
                errors.append(str(error))
                continue
        n = problem.n_variables
        assert abs(problem.evaluate(range(n) if isinstance(problem, QAP) else [1] * n)) < float(
            "inf"
        )
    assert 0 < len(errors) < 600
    assert [each for each in errors if not re.fullmatch(r"sample[.\w]*: .{10,400}", each)] == []
