"""Reading a problem from a file."""

from os import PathLike
from pathlib import Path

from hysysopt.core import checks
from hysysopt.core.problem import Problem
from hysysopt.datasets.formats import rudy

_READERS = {"rudy": rudy.parse}


def read(path: str | PathLike[str], format: str | None = None) -> Problem:
    """Return the problem in a file, named after it.

    Parameters
    ----------
    path : str or path
        A text file in UTF-8.
    format : {"rudy"}, optional
        Needed only for a file that could be taken for another kind of problem.

    Raises
    ------
    ValueError
        If the file is malformed or cut short. The message names the file and the line.
    """
    (checks.one_of(*_READERS) | checks.NONE).check("format", format)
    path = Path(path)
    try:
        lines = path.read_text("utf-8-sig").split("\n")
        return _READERS[format or "rudy"](lines, path.name, format_is_certain=format is not None)
    except UnicodeDecodeError:
        raise ValueError(f"{path}: expected text in UTF-8; unpack it or save it as that.") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
