"""Speed beside the peers. Each module's `jobs()` yields the races of one topic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Job:
    """One race: `ours` and `theirs` do the same work on the same input.

    `target` is the least ratio of their time to ours, so 1/3 means "within three
    times theirs". `check` gets both results and raises if they disagree. `slack` is
    the number of seconds by which ours may be slower whatever the ratio.
    """

    name: str
    peer: str
    target: float
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    check: Callable[[Any, Any], None]
    slack: float = 0.0
