"""The closed vocabulary of a contract."""

from sweepgate.base.model import Strict


class Contract(Strict):
    """The conventions that a checkpoint was trained with. What is left out stays native."""
