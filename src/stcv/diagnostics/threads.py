"""Keep work that is made of many small matrix products on one thread."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np  # noqa: F401  The controller finds only libraries that are loaded.
from threadpoolctl import ThreadpoolController

F = TypeVar("F", bound=Callable)


def single_threaded(function: F) -> F:
    """On a busy machine, waking threads for each product costs a hundred times the work."""
    return ThreadpoolController().wrap(limits=1, user_api="blas")(function)
