"""What the problems with a Moves form share, over bits or over permutations."""

from abc import abstractmethod

from hysysopt.core.cpu import Device
from hysysopt.core.problem import Problem
from hysysopt.problems.moves import Moves


class MovingProblem(Problem):
    """A problem whose solutions are changed by small moves."""

    @property
    @abstractmethod
    def moves(self) -> Moves:
        """The form that the general kernels read."""

    def moves_on(self, device: Device) -> Moves:
        """Return that form for one fit, or raise an error if it cannot run on the device."""
        return self.moves
