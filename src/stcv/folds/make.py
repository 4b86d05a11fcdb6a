"""From the arguments of ``gdf.stcv.folds`` to `Folds`."""

from collections.abc import Hashable
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from stcv.blocks import Blocks
from stcv.folds import storage
from stcv.folds.folds import Folds
from stcv.folds.labels import Labels, read_blocks, read_labels, read_strata
from stcv.folds.recipe import Recipe, SavedRecipe, accepted_options, check_options
from stcv.folds.rows import Rows
from stcv.folds.schemes import SCHEMES
from stcv.folds.task import read_task
from stcv.frame import (
    Column,
    Distance,
    Duration,
    Ints,
    Mask,
    Seed,
    Sites,
    check_frame,
    choose,
    count,
    counted,
    examples,
    read_column,
    refuse_unused,
    seeded,
)

MAX_REPEATS = 1000


def make_folds(
    frame: gpd.GeoDataFrame,
    scheme: str,
    *,
    time: Column | None = None,
    site: Column | None = None,
    buffer: Distance | None = None,
    gap: Duration | None = None,
    min_train: float | None = None,
    dropna: Any = None,
    n_repeats: int = 1,
    random_state: Seed = 0,
    **options: Any,
) -> Folds:
    """Make folds; see ``gdf.stcv.folds``. Options that are None count as not given."""
    check_frame(frame)
    scheme = choose(scheme, [*SCHEMES, "saved"], "scheme")
    if count(n_repeats, "n_repeats") > MAX_REPEATS:
        raise ValueError(f"n_repeats={n_repeats:,} is past the limit of {MAX_REPEATS:,}.")
    if "min_train" in accepted_options(scheme):
        options["min_train"], min_train = min_train, None
    options = {name: value for name, value in options.items() if value is not None}
    check_options(scheme, options)

    seed = int(seeded(random_state).integers(2**63))
    frame = frame.copy(deep=False)  # Later changes to the user's columns are not ours.
    if scheme == "saved":
        repeats = n_repeats if n_repeats > 1 else None
        given = {"buffer": buffer, "gap": gap, "min_train": min_train, "dropna": dropna}
        refuse_unused("The scheme 'saved'", n_repeats=repeats, **given)
        rows, designs = storage.restore(frame, time, site)
        saved = SavedRecipe(scheme, {}, seed, min_train=0, saved=tuple(designs))
        return Folds(rows, saved, len(designs))
    if "labels" in options:
        storage.refuse_saved_labels(frame, options["labels"])

    usable = _complete_rows(frame, dropna)
    blocks, sites = options.get("blocks"), None
    if isinstance(blocks, Blocks):
        site = blocks.site if site is None else site
        if site is blocks.site and blocks.sites.describes(frame):
            sites = blocks.sites
    options |= _read_per_row(frame, options, sites, usable)
    # A row outside every block, or with no label, is never used.
    if isinstance(blocks, Blocks) or "labels" in options:
        usable &= options["labels" if "labels" in options else "blocks"].codes >= 0
    used = _positions(usable)
    _refuse_missing(frame, options, usable)

    rows = Rows(frame, used, time, site, sites if used is None else None)
    if "predict_at" in options:
        options["predict_at"] = read_task(options["predict_at"], rows)
    recipe = Recipe(scheme, options, seed, buffer, gap, min_train)
    return Folds(rows, recipe if used is None else recipe.take(used), n_repeats)


def _complete_rows(frame: pd.DataFrame, dropna: Any) -> Mask:
    complete = np.ones(len(frame), dtype=bool)
    single = isinstance(dropna, Hashable | pd.Series) and not isinstance(dropna, tuple)
    for column in [] if dropna is None else [dropna] if single else dropna:
        values = read_column(frame, column, "dropna")
        complete &= values.notna().to_numpy()
        if isinstance(values, gpd.GeoSeries):
            complete &= ~values.is_empty.to_numpy()
    return complete


def _positions(usable: Mask) -> Ints | None:
    if not usable.any():
        raise ValueError(
            f"None of the {counted(len(usable), 'row')} can be used: each lacks a value "
            "of dropna=, a block or a label. Check those columns."
        )
    return None if usable.all() else np.flatnonzero(usable)


def _read_per_row(
    frame: gpd.GeoDataFrame, options: dict[str, Any], sites: Sites | None, usable: Mask
) -> dict[str, Labels]:
    readers = {
        "blocks": lambda value: read_blocks(frame, value, sites, usable),
        "chunks": lambda value: read_labels(frame, value, "chunks"),
        "labels": lambda value: read_labels(frame, value, "labels"),
        "stratify": lambda value: read_strata(frame, value, _positions(usable)),
    }
    return {name: read(options[name]) for name, read in readers.items() if name in options}


def _refuse_missing(frame: pd.DataFrame, options: dict[str, Any], usable: Mask) -> None:
    for name, labels in options.items():
        if isinstance(labels, Labels) and len(
            lost := frame.index[usable & (labels.codes < 0)]
        ):
            raise ValueError(
                f"{name}= is missing in {counted(len(lost), 'row')} (index "
                f"{examples(lost)}). Fill it in, or leave those rows out with dropna=."
            )
