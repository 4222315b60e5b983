"""What a problem compiles to: the arrays and functions that kernels read."""

from typing import NamedTuple

from hysysopt.forms.choices import Choices
from hysysopt.forms.couplings import Couplings
from hysysopt.forms.moves import Moves
from hysysopt.forms.programs.encoding import Encoding
from hysysopt.forms.programs.layout import Layout
from hysysopt.forms.programs.program import IntegerProgram


class CompiledProgram(NamedTuple):
    """A program, with all that its engines read."""

    program: IntegerProgram
    layout: Layout
    encoding: Encoding


class Form(NamedTuple):
    """One problem in each form that it has. ``fit`` builds it once, for all parts of a search."""

    moves: Moves
    """Every kind of problem has this form."""
    couplings: Couplings | None = None
    """The same problem as a weighted graph, if it is one. Faster kernels exist for that."""
    program: CompiledProgram | None = None
    """The same problem as an integer program, if it was reformulated as one."""
    choices: Choices | None = None
    """The same problem as variables of k values, whose encoding its bits are."""
