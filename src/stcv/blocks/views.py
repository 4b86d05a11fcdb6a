"""Figures and maps of blocks, and the scene of sites that all maps start from."""

from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd

from stcv.frame import Ints, Sites, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from stcv.plotting.scene import Scene, View


class BlockViews:
    """The figures and maps of `Blocks`."""

    if TYPE_CHECKING:
        sites: Sites
        codes: Ints
        ids: pd.Index

        @property
        def polygons(self) -> gpd.GeoDataFrame: ...  # noqa: D102

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the blocks' outlines, and their sites in a colour for each block.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        Axes
            Save it with ``ax.figure.savefig(path)``.

        Examples
        --------
        >>> import stcv
        >>> blocks = stcv.datasets.us_income().stcv.blocks("kmeans", n_blocks=4)
        >>> blocks.plot().get_title("left")
        '4 blocks'
        """
        from stcv.plotting.maps import plot_map

        return plot_map(*self._picture(), ax)

    def explore(self, m: Any = None, **options: Any) -> Any:
        """Show the blocks and their sites on an interactive map.

        Needs the ``maps`` extra.

        Parameters
        ----------
        m : folium.Map, optional
            A map to add to. By default, a new one.
        **options
            For a new ``folium.Map``, such as ``tiles`` or ``height``.

        Returns
        -------
        folium.Map

        Examples
        --------
        >>> import stcv
        >>> stcv.datasets.us_income().stcv.blocks("grid", size="800 km").explore()
        <folium.folium.Map ...>
        """
        from stcv.plotting.web import explore

        scene, view = self._picture()
        return explore("Blocks", scene, [view], m, options)

    def _picture(self) -> tuple["Scene", "View"]:
        from stcv.plotting.scene import MAX_SITES, Key, View, thin

        block = self.codes[self.sites.rows]
        shown = thin(block, MAX_SITES)
        key = Key("block", self.ids, none="no block")
        scene = scene_of(self.sites, shown, self, block=key.name(block[shown]))
        return scene, View(counted(len(self.ids), "block"), key, block[shown])


def scene_of(
    sites: Sites, shown: Ints, blocks: BlockViews | None, /, **facts: Any
) -> "Scene":
    """Describe the sites `shown`, with `facts` for their tooltips, in plain frames."""
    from stcv.plotting.scene import MAX_OUTLINES, Scene

    crs, notes, outlines = sites.space.crs, [], None
    if len(shown) < len(sites):
        notes.append(f"A sample of {len(shown):,} of the {len(sites):,} sites is shown.")
    if blocks is not None and len(blocks.ids) > MAX_OUTLINES:
        notes.append(f"Outlines are left out for over {MAX_OUTLINES:,} blocks.")
    elif blocks is not None:
        outlines = blocks.polygons.geometry.set_axis(blocks.ids)
        outlines = outlines if outlines.crs == crs else outlines.to_crs(crs)
    geometry = np.full(len(shown), None) if sites.all_points else sites.geometry[shown]
    return Scene(
        gpd.GeoSeries(geometry, sites.ids[shown], crs),
        sites.xy[shown],
        outlines,
        pd.DataFrame({**facts, "rows": sites.counts[shown]}),
        notes,
    )
