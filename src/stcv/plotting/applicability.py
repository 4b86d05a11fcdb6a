"""Dissimilarities and their threshold, and the error profile."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from stcv.plotting.style import INK, PALETTE, TRAINING, axes


def plot_dissimilarity(
    samples: dict[str, np.ndarray], threshold: float, ax: Axes | None
) -> Axes:
    """Draw the share of each sample that lies within each dissimilarity."""
    ax, shares, ends = axes(ax), np.linspace(0, 1, 501), [1.2 * threshold]
    ax.axvline(threshold, color=INK, linestyle="--", label=f"threshold, {threshold:.3g}")
    for color, (name, values) in zip(PALETTE, samples.items(), strict=False):
        values = values[~np.isnan(values)]
        if len(values):
            label = f"{name}: {np.mean(values <= threshold):.0%} within it"
            ax.plot(np.quantile(values, shares), shares, color=color, label=label)
            ends.append(np.quantile(values, 0.98))
    ax.set(xlabel="Dissimilarity", ylabel="Share of rows", xlim=(0, max(ends) or 1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="lower right", edgecolor="white", framealpha=1)
    return ax


def plot_profile(table: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw the columns ``held_out`` and ``expected`` against the index."""
    ax = axes(ax)
    ax.plot(table["held_out"], "o", color=INK, label="held-out rows, in equal groups")
    ax.plot(table["expected"], color=TRAINING, label="expected")
    ax.set(xlabel=table.index.name.capitalize(), ylabel=table.columns.name, ylim=(0, None))
    ax.legend(frameon=False)
    return ax
