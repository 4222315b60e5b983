"""OR-Library's bqp files: the number of instances, then each as in Biq Mac's format."""

from hysysopt.datasets.formats.base import Format, Request
from hysysopt.datasets.formats.biqmac import from_triangle, render_triangle
from hysysopt.datasets.formats.lines import Lines
from hysysopt.datasets.formats.rudy import read_section
from hysysopt.problems.qubo import QUBO


def _parse(content: bytes, request: Request) -> QUBO:
    lines, what = Lines(content), "the number of instances"
    (count,) = lines.counts(lines.next(what), what, 1)
    lines.check_size(count, "instances")
    sections = [read_section(lines, "variables", "entries") for _ in range(count)]
    lines.end("the last instance")
    index = request.pick(count)
    name = request.name if count == 1 else f"{request.name}[{index}]"
    return QUBO(from_triangle(sections[index]), sense=request.sense or "max", name=name)


FORMAT = Format(
    "orlib",
    (".orlib", ".bqp"),
    (QUBO,),
    "OR-Library's QUBOs, maximised",
    _parse,
    lambda problem: "1\n" + render_triangle(problem),
    options=("index",),
)
