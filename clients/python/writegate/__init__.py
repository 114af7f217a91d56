"""A typed client of writegate. `writegate.models` has every type of its control API."""

from .api import GateError
from .binary import binary_path
from .gate import Gate
from .session import Session

__all__ = ["Gate", "GateError", "Session", "binary_path"]
