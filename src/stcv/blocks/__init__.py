"""Groups of sites (clusters, grid cells, polygons), and chunks of time beside them."""

from stcv.blocks.kinds import make_blocks
from stcv.blocks.result import Blocks

__all__ = ["Blocks", "make_blocks"]
