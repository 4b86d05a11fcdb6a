"""Keep work that is made of many small matrix products on one thread."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

import numpy as np  # noqa: F401  The controller finds only libraries that are loaded.
from threadpoolctl import ThreadpoolController

_controller, _limit, _lock = ThreadpoolController(), ExitStack(), Lock()
_users = 0


@contextmanager
def single_threaded() -> Iterator[None]:
    """On a busy machine, waking threads for each product costs far more than the work.

    The limit holds for the whole process, so the last thread to leave lifts it.
    """
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_controller.limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
