"""The default patience: how far it may be passed, and its size for the Moves form.

Patience is the number of evaluations without improvement after which a search stops.
"""

_PATIENT_SECONDS = 1.0


def overrun_of(patience: int) -> int:
    """Return the evaluations by which a search may pass a patience that it has chosen itself.

    To end at an exact count it would need hill climbing, whose kernels take a second to compile.
    """
    return patience // 64


def patience_of_moves(n_variables: int, trial_seconds: float, n_threads: int) -> int:
    """Return about a second's evaluations, or fewer if that is plenty for a small problem."""
    in_a_while = max(int(_PATIENT_SECONDS / trial_seconds), 64 * n_variables) * n_threads
    return min(in_a_while, 20_000 * n_variables**2, 1000 + (64 << min(n_variables, 50)))


def patience_in_python(n_variables: int) -> int:
    """Return the patience with an interpreted function, which may take seconds for each call."""
    return 200 + 20 * n_variables
