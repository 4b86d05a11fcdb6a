"""Figures and maps of blocks, and the scene of sites that all maps start from."""

from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd

from stcv.frame import Ints, Sites, counted, in_crs_of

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
        scene = scene_of(self.sites, shown, self)
        return scene, View(counted(len(self.ids), "block"), key, block[shown])


def scene_of(sites: Sites, shown: Ints, blocks: Any) -> "Scene":
    """Describe the sites `shown` in plain frames.

    `blocks` is None, `Blocks`, or the folds' `Labels`, whose source has the outlines.
    """
    from stcv.plotting.scene import MAX_OUTLINES, Scene

    crs, notes, outlines = sites.space.crs, [], None
    if len(shown) < len(sites):
        notes.append(f"A sample of {len(shown):,} of the {len(sites):,} sites is shown.")
    facts: dict[str, Any] = {"rows": sites.counts[shown]}
    if blocks is not None:
        codes = blocks.codes[sites.rows[shown]]
        facts["block"] = np.where(codes < 0, "none", blocks.ids[codes].astype(object))
        source = blocks if isinstance(blocks, BlockViews) else blocks.source
        if source is not None and len(source.ids) > MAX_OUTLINES:
            notes.append(f"Outlines are left out for over {MAX_OUTLINES:,} blocks.")
        elif source is not None:
            outlines = in_crs_of(source.polygons.geometry, sites.space, "blocks=")
            outlines = outlines.set_axis(source.ids)
    geometry = np.full(len(shown), None) if sites.all_points else sites.geometry[shown]
    places = gpd.GeoSeries(geometry, sites.ids[shown], crs)
    return Scene(places, sites.xy[shown], outlines, facts, notes)
