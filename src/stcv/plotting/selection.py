"""The course of a forward selection."""

import pandas as pd
from matplotlib.axes import Axes

from stcv.plotting.style import EXCLUDED, TRAINING, axes, plain


def plot_selection(history: pd.DataFrame, metric: str, ax: Axes | None) -> Axes:
    """Draw a row for each step: every subset's score, and the best with its error."""
    best = history[history["best"]]
    ax = axes(ax, (7.5, max(2.8, 1.4 + 0.35 * len(best))))
    steps = best["n_features"]
    ax.scatter(
        history["score"], history["n_features"], 60, EXCLUDED, marker="|", label="tried"
    )
    ax.errorbar(best["score"], steps, xerr=best["std_err"].fillna(0), color=TRAINING)
    for label, rows, face in (
        ("kept", best["kept"], TRAINING),
        ("not kept", ~best["kept"], "white"),
    ):
        if rows.any():
            ax.plot(
                best["score"][rows], steps[rows], "o", color=TRAINING, mfc=face, label=label
            )
    first, *later = best["features"]
    labels = [", ".join(map(plain, first)), *(f"+ {plain(subset[-1])}" for subset in later)]
    ax.set_yticks(steps, labels)
    with_error = "" if best["std_err"].isna().all() else ", with one standard error"
    ax.set(xlabel=plain(metric) + with_error, ylim=(steps.max() + 0.5, steps.min() - 0.5))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax
