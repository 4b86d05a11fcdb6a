"""Checks of plain arguments, and the wording that errors share."""

from collections.abc import Iterable
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from stcv.frame.types import Seed


def counted(number: int | np.integer, noun: str) -> str:
    """Write ``"1 row"`` or ``"1,200 rows"``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def examples(values: Iterable[Any], limit: int = 3) -> str:
    """List the first few values for a message."""
    first = list(islice(values, limit + 1))
    shown = [repr(str(v)) if isinstance(v, str) else str(v) for v in first[:limit]]
    return ", ".join(shown + ["..."] * (len(first) > limit))


def choose(value: object, choices: Iterable[str], name: str) -> str:
    """Return the choice that `value` spells, in any letter case."""
    choices = list(choices)
    if isinstance(value, str) and value.strip().lower() in choices:
        return value.strip().lower()
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name}={value!r} is unknown. Use one of {examples(choices, 99)}.")


def count(value: object, name: str, minimum: int = 1) -> int:
    """Return `value` if it is a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name}={value!r} must be a whole number.")
    if int(value) < minimum:
        raise ValueError(f"{name}={value} must be at least {minimum}.")
    return int(value)


def refuse_unused(context: str, **arguments: object) -> None:
    """Raise if any of `arguments` was given, since `context` would ignore it."""
    given = [f"{name}=" for name, value in arguments.items() if value is not None]
    if given:
        them = "it" if len(given) == 1 else "them"
        raise ValueError(f"{context} would ignore {', '.join(given)}. Leave {them} out.")


def seeded(random_state: Seed) -> np.random.Generator:
    """Return a generator that leaves NumPy's global state alone."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    if not (random_state is None or isinstance(random_state, np.random.Generator)):
        random_state = count(random_state, "random_state", minimum=0)
    return np.random.default_rng(random_state)
