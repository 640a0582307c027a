"""The scikit-learn transformer."""

from typing import Any, Self

from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from mf_core import Context


class MatrixFormerImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fill each gap with its predictive mean."""

    def __init__(self, model: Any = "compact", device: str = "auto", random_state: int = 0) -> None:
        self.model, self.device, self.random_state = model, device, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        self.context_ = Context(X, model=self.model, device=self.device, seed=self.random_state)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.context_.complete(X).values

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Any, Any]:
        check_is_fitted(self)
        return self.context_.complete(X).interval(level)
