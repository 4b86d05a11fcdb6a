"""Say in plain words how test rows differ from the rows to be predicted."""

from collections.abc import Callable

import numpy as np

from stcv.folds.matching.relation import Relation
from stcv.frame import Floats

# Mean distances within this factor of each other count as alike.
ALIKE = 1.5
# So do those that differ by about this share of the data's extent, or less.
NEGLIGIBLE = 0.001
MEASURES = [
    "in space",
    "in space, among rows of the nearest time",
    "in time",
    "in time, among rows of the nearest site",
]


def describers(relation: Relation) -> list[Callable[[float], str]]:
    """Return, for each distance, the function that writes it with its unit."""
    rows = relation.rows
    in_space: list[Callable[[float], str]] = [rows.sites.space.describe]
    return in_space * 2 + [rows.times.describe] * 2 if relation.timed else in_space


def findings(relation: Relation, tested: Floats, wanted: Floats) -> list[str]:
    """Describe the mismatch in space, and that in time, where there is one."""
    ours, theirs = tested.mean(axis=0), wanted.mean(axis=0)
    floor = NEGLIGIBLE * relation.extents
    differs = np.abs(np.log(ours + floor) - np.log(theirs + floor)) > np.log(ALIKE)
    if differs[0::2].any():
        # Rows "of the nearest time" are other rows if that time is unlike; so for sites.
        differs[1::2] = False
    writers = describers(relation)
    return [
        _finding(ours[i], theirs[i], MEASURES[i], writers[i])
        for i in np.flatnonzero(differs)
    ]


def _finding(
    ours: float, theirs: float, measure: str, describe: Callable[[float], str]
) -> str:
    side, error = ("closer to", "low") if ours < theirs else ("farther from", "high")
    ratio = max(ours, theirs) / min(ours, theirs) if ours and theirs else None
    times = f"{float(f'{ratio:.2g}'):,g} times " if ratio else ""
    return (
        f"{measure}, test rows are {times}{side} training data than your predictions will "
        f"be ({describe(ours)} against {describe(theirs)}, on average): expect too {error} "
        "an error"
    )
