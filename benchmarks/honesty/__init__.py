"""How close each design's estimate comes to the error on the rows really predicted."""
