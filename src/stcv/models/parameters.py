"""A covariance's parameters, between users' units and plain numbers."""

from typing import Any

from stcv.frame.units import parse_number
from stcv.models.covariances import Covariance
from stcv.models.layout import Layout, positive


def check_covariance(covariance: object) -> Covariance:
    """Return `covariance` if it is one."""
    if not isinstance(covariance, Covariance):
        raise TypeError(
            f"covariance={covariance!r} must be one of stcv.models, such as "
            "Matern(range='100 km') or Separable(Matern(), Exponential())."
        )
    return covariance


def resolve(
    covariance: Covariance, layout: Layout, guesses: dict[str, float] | None = None
) -> Covariance:
    """Return a copy in plain numbers. `guesses`, by kind, stand in for missing ranges."""
    given, values = covariance.get_params(), {}
    for name, kind in covariance.kinds().items():
        if given[name] is not None:
            values[name] = _read(given[name], name, kind, layout)
        elif guesses and kind in guesses:
            values[name] = guesses[kind]
        elif kind != "speed":
            raise ValueError(
                f"{covariance!r} lacks {name}=, and nothing here fits it. Give a value."
            )
    return covariance.having(values)


def with_units(covariance: Covariance, layout: Layout) -> Covariance:
    """Undo `resolve`, so that users can read the result and pass it on."""
    given, values = covariance.get_params(), dict[str, Any]()
    for name, kind in covariance.kinds().items():
        if kind == "distance":
            values[name] = layout.space.argument(given[name])
        elif layout.times and kind == "duration":
            values[name] = layout.times.argument(given[name])
        elif layout.times and kind == "speed" and given[name] is not None:
            values[name] = layout.space.argument(given[name]), layout.times.argument(1)
    return covariance.having(values)


def _read(value: Any, name: str, kind: str, layout: Layout) -> float:
    if kind == "distance":
        return positive(layout.space.distance(value, name), name)
    if kind == "duration":
        return positive(layout.duration(value, name), name)
    if kind == "speed":
        return positive(layout.speed(value), name)
    number = parse_number(value, name, "a number")
    if kind not in ("variance", "shape") and number > 1:
        raise ValueError(f"{name}={value!r} must be at most 1.")
    return number if kind.endswith("share") else positive(number, name)
