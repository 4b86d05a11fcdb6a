"""A covariance's parameters, between users' units and plain numbers."""

from typing import Any

from stcv.frame.space import rounded
from stcv.frame.units import parse_number
from stcv.models.gaussian.covariances import Covariance, Sum
from stcv.models.gaussian.process import Process
from stcv.models.layout import Layout, positive

SHARES = ("nugget share", "interaction")
MAX_SMOOTHNESS = 15


def check_covariance(covariance: object) -> Covariance:
    """Return `covariance` if it is one."""
    if not isinstance(covariance, Covariance):
        raise TypeError(
            f"covariance={covariance!r} must be one of stcv.models, such as "
            "Matern(range='100 km') or Separable(Matern(), Exponential())."
        )
    return covariance


def read_nugget(nugget: object) -> float | None:
    """Return the argument `nugget`, which may be None."""
    return None if nugget is None else parse_number(nugget, "nugget", "a variance")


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
        elif layout.times and kind == "duration" and not layout.times.is_numeric:
            values[name] = f"{float(given[name])!r}D"  # A Timedelta ends at 292 years.
        elif kind == "speed" and given[name] is not None:
            values[name] = layout.anisotropy(given[name])
    return covariance.having(values)


def describe(process: Process, layout: Layout) -> str:
    """Write a process for a reader, to three figures."""
    return f"{_describe(process.covariance, layout)}; nugget {rounded(process.nugget)}"


def upper_limit(kind: str, layout: Layout) -> float:
    """Return the most that a parameter with no unit can be."""
    if kind == "interaction" and layout.space.on_globe:
        return 2 / 3  # Chords are distances in three dimensions, where no more is valid.
    return {"variance": float("inf"), "shape": MAX_SMOOTHNESS}.get(kind, 1.0)


def _read(value: Any, name: str, kind: str, layout: Layout) -> float:
    if kind == "distance":
        return layout.distance(value, name)
    if kind == "duration":
        return layout.duration(value, name)
    if kind == "speed":
        return layout.speed(value)
    number = parse_number(value, name, "a number")
    if number > (most := upper_limit(kind, layout)):
        where = " on the globe; project the data for more" if most < 1 else ""
        raise ValueError(f"{name}={value!r} must be at most {most:.3g}{where}.")
    return number if kind in SHARES else positive(number, name)


def _describe(covariance: Covariance, layout: Layout) -> str:
    if isinstance(covariance, Sum):
        terms = covariance.first, covariance.second
        return " + ".join(_describe(term, layout) for term in terms)
    given, parts = covariance.get_params(), []
    for name, kind in covariance.kinds().items():
        if not (value := given[name]):
            continue
        text = (
            layout.space.describe(value)
            if kind in ("distance", "speed")
            else rounded(value)
        )
        if layout.times and kind == "duration":
            text = layout.times.describe(value)
        elif layout.times and kind == "speed":
            text += f" in {layout.times.describe(1)}"
        parts.append(f"{name.replace('_', ' ').replace('  ', ' ')} {text}")
    return f"{type(covariance).__name__} ({', '.join(parts)})"
