"""Figures and maps, drawn from plain frames.

Nothing here imports the rest of stcv, and results import these modules only when
asked to draw.
"""
