"""Titles, notes and legends of matplotlib figures."""

from collections.abc import Sequence
from textwrap import wrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.patches import Patch

from stcv.plotting.scene import View
from stcv.plotting.style import INK, plain

NOTE_POINTS = 8


def add_title(ax: Axes, title: str, notes: Sequence[str] = ()) -> None:
    """Write a title, and under it the notes in small type."""
    inches = ax.get_position(original=True).width * ax.figure.bbox.width / ax.figure.dpi
    title = "\n".join(wrap(title, max(int(7 * inches), 24)))
    lines = [line for note in notes for line in wrap(note, max(int(15 * inches), 30))]
    ax.set_title(plain(title), loc="left", pad=6 + 1.25 * NOTE_POINTS * len(lines))
    ax.annotate(
        plain("\n".join(lines)),
        (0, 1),
        (0, 4),
        xycoords="axes fraction",
        textcoords="offset points",
        va="bottom",
        fontsize=NOTE_POINTS,
        color=INK,
    )


def add_legend(ax: Axes, view: View) -> None:
    """List the colours of a view to the right of the axes."""
    if entries := view.key.legend(view.codes):
        ax.legend(
            [Patch(color=color) for _, color in entries],
            [short(name) for name, _ in entries],
            title=view.key.noun.capitalize(),
            alignment="left",
            loc="upper left",
            bbox_to_anchor=(1, 1),
            ncols=1 + (len(entries) > 13),
            fontsize="small",
            frameon=False,
            handlelength=1,
            columnspacing=1,
        )


def add_colorbar(ax: Axes, scale: ScalarMappable, label: str, **style: Any) -> None:
    """Put a colour bar to the right of the axes, as tall as they are."""
    bar = ax.inset_axes((1.03, 0, 0.035, 1))
    ax.figure.colorbar(scale, cax=bar, label=label, **style).outline.set_visible(False)


def short(name: object, width: int = 24) -> str:
    """Cut a user's label to a length that leaves room for the figure."""
    text = str(name)
    return plain(text if len(text) <= width else text[: width - 1] + "…")
