"""A progress bar for people, and none for logs."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

DELAY_SECONDS = 1.0


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Yield `items`, with a bar in terminals and notebooks once the work is long."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return tqdm(
        items,
        desc=label,
        total=total,
        delay=DELAY_SECONDS,
        leave=False,
        disable=False if in_notebook else None,
    )
