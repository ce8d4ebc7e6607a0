"""scikit-learn's estimator protocol, without depending on scikit-learn."""

import inspect
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, Self

import numpy as np

from motewise_sim.errors import InputError, choice


class NotFittedError(InputError, AttributeError):
    """Stands in for scikit-learn's, where that has not been imported."""


class Clusterer:
    """Its constructor stores each argument under its own name, and does nothing else."""

    get_feature_names_out: Callable[..., Any]

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: p.default for name, p in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = {name: getattr(self, name) for name in self._defaults()}
        for name, value in list(params.items()) if deep else ():
            if hasattr(value, "get_params") and not isinstance(value, type):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """`outer__inner` sets a parameter of the estimator that `outer` holds."""
        own = {name: params.pop(name) for name in self._defaults() if name in params}
        holders = vars(self) | own
        for name in params:
            outer, _, inner = name.partition("__")
            if not (inner and hasattr(holders.get(outer), "set_params")):
                raise InputError(f"Invalid parameter {name!r}: use {', '.join(self._defaults())}")
        for name, value in params.items():
            outer, _, inner = name.partition("__")
            holders[outer].set_params(**{inner: value})
        vars(self).update(own)
        return self

    def set_output(self, *, transform: str | None = None) -> Self:
        """Have `transform` give a "pandas" or "polars" DataFrame, or the "default" array."""
        if transform is not None:
            kind = choice("transform", transform, ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": kind}  # `clone` copies it by this name
        return self

    def _as_output(self, values: Any, x: Any) -> Any:
        sklearn = sys.modules.get("sklearn")
        usual = sklearn.get_config()["transform_output"] if sklearn else "default"
        kind = vars(self).get("_sklearn_output_config", {}).get("transform", usual)
        if kind == "default":
            return values
        frame, names = import_module(kind).DataFrame, list(self.get_feature_names_out())
        if kind == "polars":
            return frame(values, schema=names, orient="row")
        return frame(values, columns=names, index=x.index if isinstance(x, frame) else None)

    def __repr__(self) -> str:
        defaults = self._defaults()
        params = self.get_params(deep=False)
        given = [f"{k}={v!r}" for k, v in params.items() if repr(v) != repr(defaults[k])]
        return f"{type(self).__name__}({', '.join(given)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags  # only scikit-learn calls this

        return Tags(
            estimator_type="clusterer",
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(),
        )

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
