"""Scoring models on folds: evaluation, comparison, selection and applicability."""

from stcv.evaluation.comparison import Comparison, compare
from stcv.evaluation.evaluate import evaluate
from stcv.evaluation.result import Evaluation

__all__ = ["Comparison", "Evaluation", "compare", "evaluate"]
