"""What presolve has found in a problem, as a result shows it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PresolveReport:
    """What presolve removed from a problem, and the structure that it recognised.

    It prints as one or two lines.

    Attributes
    ----------
    n_variables : int
        The variables of the problem.
    n_fixed : int
        Those whose best value was found outright.
    n_eliminated : int
        Those whose best value follows from the others'.
    n_components : int
        The small connected components that were solved exactly. Their variables count as fixed.
    n_exclusions : int
        The pairs of variables that exclude each other, and got the least penalty that is enough.
    n_one_hot, n_counts, n_equations, n_inequalities : int
        The constraints that were recognised in squared penalties, or among those declared.
    n_slack_bits : int
        The variables that only turned inequalities into equations.
    n_rows_removed : int
        By how many the constraints became fewer.
    n_cliques : int
        The constraints into which those on pairs of variables were merged.
    """

    n_variables: int
    n_fixed: int = 0
    n_eliminated: int = 0
    n_components: int = 0
    n_exclusions: int = 0
    n_one_hot: int = 0
    n_counts: int = 0
    n_equations: int = 0
    n_inequalities: int = 0
    n_slack_bits: int = 0
    n_rows_removed: int = 0
    n_cliques: int = 0

    @property
    def has_findings(self) -> bool:
        """Whether anything was removed or recognised."""
        return self != PresolveReport(self.n_variables)

    def __str__(self) -> str:
        removed = [_listed((self.n_rows_removed, "constraint", "constraints"))]
        if n_removed := self.n_fixed + self.n_eliminated:
            solved = _listed((self.n_components, "small component", "small components"))
            removed.append(
                f"{n_removed:,} of {self.n_variables:,} variables: {self.n_fixed:,} fixed, "
                f"{self.n_eliminated:,} eliminated" + f", {solved} solved" * bool(solved)
            )
        lines = [f"removed {' and '.join(filter(None, removed))}"] * any(removed)
        if recognised := _listed(
            (self.n_exclusions, "mutual exclusion", "mutual exclusions"),
            (self.n_cliques, "clique", "cliques"),
            (self.n_one_hot, "one-hot group", "one-hot groups"),
            (self.n_counts, "count", "counts"),
            (self.n_equations, "linear equation", "linear equations"),
            (self.n_inequalities, "inequality", "inequalities"),
            (self.n_slack_bits, "slack bit", "slack bits"),
        ):
            lines.append(f"recognised {recognised}")
        return "\n".join(lines) or "nothing removed or recognised"


def _listed(*counts: tuple[int, str, str]) -> str:
    return ", ".join(f"{n:,} {one if n == 1 else many}" for n, one, many in counts if n)
