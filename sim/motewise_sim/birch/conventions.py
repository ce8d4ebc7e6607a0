"""scikit-learn's estimator protocol, without depending on scikit-learn."""

import inspect
import sys
from typing import Any, Self

import numpy as np

from motewise_sim.errors import InputError


class NotFittedError(InputError, AttributeError):
    """Stands in for scikit-learn's, where that has not been imported."""


class Clusterer:
    """Its constructor stores each argument under its own name, and does nothing else."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: p.default for name, p in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        if unknown := sorted(params.keys() - self._defaults().keys()):
            raise InputError(f"Invalid parameter {unknown[0]!r}: use {', '.join(self._defaults())}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = self._defaults()
        given = [f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(defaults[k])]
        return f"{type(self).__name__}({', '.join(given)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags  # only scikit-learn itself calls this

        return Tags(estimator_type="clusterer", target_tags=TargetTags(required=False))

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            kind = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFittedError)
            raise kind(f"this {type(self).__name__} is not fitted yet: call fit or partial_fit")

    def _note_columns(self, x: Any, count: int) -> None:
        self.n_features_in_ = count
        vars(self).pop("feature_names_in_", None)
        if names := column_names(x):
            self.feature_names_in_ = np.array(names, object)

    def _check_columns(self, names: list[str] | None, count: int) -> None:
        known = list(getattr(self, "feature_names_in_", ()))
        if names and known and names != known:
            raise InputError(
                f"The feature names should match those that were passed during fit: {known},"
                f" not {names}"
            )
        if count != self.n_features_in_:
            raise InputError(
                f"X has {count} features, but {type(self).__name__} is expecting"
                f" {self.n_features_in_} features as input"
            )


def column_names(x: Any) -> list[str] | None:
    names = list(getattr(x, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None
