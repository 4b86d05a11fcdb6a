"""Figures and maps of folds."""

from typing import TYPE_CHECKING, Any

from stcv.frame import choose

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from stcv.folds.pictures import Pictures


class FoldViews:
    """The figures and maps of `Folds`."""

    def plot(
        self, fold: int | None = None, *, kind: str | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw all the folds, or the test, training and excluded rows of one.

        Parameters
        ----------
        fold : int, optional
            The fold to draw, numbered as in `summary`. By default, all the folds of
            the first repeat.
        kind : {"map", "time"}, optional
            A map of the sites, or a chart of sites by time. By default, the chart if
            the folds differ by time, and else the map.
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        Axes
            Save it with ``ax.figure.savefig(path)``.

        Examples
        --------
        >>> import stcv
        >>> folds = stcv.datasets.us_income().stcv.folds("lblto", n_folds=(4, 3))
        >>> folds.plot().get_title("left")
        "12 'lblto' folds"
        >>> folds.plot(5, kind="map").get_title("left")
        'Fold 5'
        """
        from stcv.plotting.maps import plot_map
        from stcv.plotting.timeline import plot_timeline

        pictures = self._pictures(fold)
        kind = pictures.best_kind if kind is None else choose(kind, ["map", "time"], "kind")
        if kind == "map":
            return plot_map(*pictures.map(), ax)
        return plot_timeline(*pictures.timeline(), ax)

    def plot_3d(self, fold: int | None = None) -> Any:
        """Draw the rows in x, y and time, coloured by fold.

        Needs the ``maps`` extra.

        Parameters
        ----------
        fold : int, optional
            Colour the test, training and excluded rows of this fold instead.

        Returns
        -------
        plotly.graph_objects.Figure

        Examples
        --------
        >>> import stcv
        >>> figure = stcv.datasets.us_income().stcv.folds("lbto", n_folds=3).plot_3d()
        >>> [trace.name for trace in figure.data]
        ['0', '1', '2']
        """
        from stcv.plotting.cube import plot_cube

        return plot_cube(*self._pictures(fold).cube())

    def explore(self, fold: int | None = None, *, m: Any = None, **options: Any) -> Any:
        """Show the folds on an interactive map, with a control that picks one.

        Needs the ``maps`` extra.

        Parameters
        ----------
        fold : int, optional
            The fold that is picked at first. By default, all are shown.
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
        >>> stcv.datasets.us_states().stcv.folds("lblo", buffer="100 km").explore()
        <folium.folium.Map ...>
        """
        from stcv.plotting.web import explore

        scene, views, first = self._pictures(fold).picker()
        return explore("Folds", scene, views, m, options, first)

    def _pictures(self: Any, fold: int | None) -> "Pictures":
        from stcv.folds.pictures import Pictures

        return Pictures(self, fold)
