"""A FlatZinc model as it was written, with numbers for its names.

A *term* is the number of a variable, or a negative number that stands for a constant.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hysysopt.csp.flatzinc.syntax import IntSet


class Variable(NamedTuple):
    name: str
    place: int
    is_defined: bool
    """A constraint gives it as a function of others."""


class Constraint(NamedTuple):
    name: str
    arguments: tuple[Any, ...]
    """Terms, lists of terms, and plain numbers or sets where no variable may stand."""
    place: int
    wants_domain: bool = False
    """It is annotated to prune single values, and not only bounds."""


class Output(NamedTuple):
    name: str
    terms: list[int]
    is_bool: bool
    index_sets: list[tuple[int, int]] | None
    """None for one variable."""


class Labelling(NamedTuple):
    """One ``int_search`` or ``bool_search``."""

    terms: list[int]
    variable_choice: str
    value_choice: str


@dataclass
class Model:
    variables: list[Variable] = field(default_factory=list)
    domains: list[IntSet | None] = field(default_factory=list)
    """None where a variable has no bounds."""
    constants: list[int] = field(default_factory=list)
    """The term ``~k`` is ``constants[k]``."""
    constraints: list[Constraint] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    labellings: list[Labelling] = field(default_factory=list)
    objective: int | None = None
    sense: str = "min"

    def labelled_terms(self) -> list[int]:
        """Return the variables of the search annotations."""
        return [term for each in self.labellings for term in each.terms if term >= 0]

    def decisive_terms(self) -> list[int]:
        """Return what tells solutions apart. The other variables need only have some value."""
        if not self.outputs:
            return list(range(len(self.variables)))
        terms = self.labelled_terms() + [term for each in self.outputs for term in each.terms]
        terms += [] if self.objective is None else [self.objective]
        return [term for term in dict.fromkeys(terms) if term >= 0]
