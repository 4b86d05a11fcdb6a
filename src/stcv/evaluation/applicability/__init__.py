"""Where a model's cross-validated error can be trusted."""

from stcv.evaluation.applicability.area import AreaOfApplicability

__all__ = ["AreaOfApplicability"]
