"""How Spoke is compiled. Calls from Python cost as much as a small kernel, so whole steps are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


def shared(function: Function) -> Function:
    """Plain Python when Python calls it, and compiled as part of any kernel that does."""
    return register_jitable(fastmath=True, error_model="numpy")(function)
