"""The EM behind scikit-learn's estimator interface."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from neurosep.arrays import Floats, Ints
from neurosep.clustering import em, selection
from neurosep.clustering.families import FAMILIES, LOW_RANK
from neurosep.clustering.sweep import posteriors

_VALUES = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class GaussianMixture(DensityMixin, BaseEstimator):
    """A Gaussian mixture fitted by EM, with scikit-learn's methods and fitted attributes.

    Parameters
    ----------
    n_components : the number of clusters
    covariance_type : "full", "tied", "diag" or "spherical"; "lowrank", which is shared and suits
        wide tables; or "auto", which searches among all of these as the command does
    tol : bounds the means' last move, in each column's standard deviations
    reg_covar : a share of each column's variance, so that units do not matter
    shrinkage : draws each covariance towards the pooled one, by this many pseudo-rows for each
        column (in all, if diagonal or spherical); with both at 0, this is the textbook EM
    max_iter : the most iterations of a run
    n_init : the starts from k-means, of which the likeliest is kept
    means_init : (clusters, columns), for one run from there, identity covariances and equal weights
    random_state : the seed

    The methods take `X` of (rows, columns), and ignore `y`. NaN is a missing value, which is
    integrated out.
    """

    _LEAST: ClassVar[dict[str, tuple[type, int]]] = {
        "n_components": (Integral, 1),
        "n_init": (Integral, 1),
        "max_iter": (Integral, 0),
        "tol": (Real, 0),
        "reg_covar": (Real, 0),
        "shrinkage": (Real, 0),
    }

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = em.Options.covariance_type,
        tol: float = em.Options.tol,
        reg_covar: float = em.Options.reg_covar,
        shrinkage: float = em.Options.shrinkage,
        max_iter: int = em.Options.max_iter,
        n_init: int = em.Options.n_init,
        means_init: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.shrinkage = shrinkage
        self.max_iter = max_iter
        self.n_init = n_init
        self.means_init = means_init
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        points, options = validate_data(self, X, **_VALUES), self._options()
        if np.isnan(points).all(axis=0).any():
            raise ValueError("a column of X is all NaN")
        seed = check_random_state(self.random_state).randint(2**31)
        if self.covariance_type not in FAMILIES:
            (best,) = selection.candidates(points, [self.n_components], options, seed)
            options, result = best.options, selection.finish(points, best, seed)
        elif self.means_init is None:
            result = em.fit(points, self.n_components, options, np.random.default_rng(seed))
        else:
            means = check_array(self.means_init, dtype=np.float64)
            if means.shape != (self.n_components, points.shape[1]):
                raise ValueError(f"means_init must be (n_components, columns), not {means.shape}")
            result = em.fit_from(points, means, options)
        self._model = model = result.model
        self.covariance_type_ = options.covariance_type
        self._n_parameters = em.n_parameters(model, options.covariance_type)
        self.weights_, self.means_ = model.weights, model.means
        if model.loadings is None:
            self.covariances_ = np.array(options.family.compact(model.covariances))
        else:
            self.covariances_ = model.loadings @ model.loadings.T + np.diag(model.covariances[0])
        self.lower_bound_, self.n_iter_, self.converged_ = result[1:]
        return self

    def fit_predict(self, X: ArrayLike, y: Any = None) -> Ints:
        return self.fit(X).predict(X)

    def predict(self, X: ArrayLike) -> Ints:
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: ArrayLike) -> Floats:
        return em.responsibilities(self._points(X), self._model)

    def score_samples(self, X: ArrayLike) -> Floats:
        return np.concatenate([scores for _, scores in posteriors(self._points(X), self._model)])

    def score(self, X: ArrayLike, y: Any = None) -> float:
        return float(self.score_samples(X).mean())

    def bic(self, X: ArrayLike) -> float:
        scores = self.score_samples(X)
        return em.bic(float(scores.mean()), len(scores), self._n_parameters)

    def aic(self, X: ArrayLike) -> float:
        likelihood = self.score_samples(X).sum()
        return 2 * float(self._n_parameters - likelihood)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _points(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_VALUES)

    def _options(self) -> em.Options:
        for name, (kind, least) in self._LEAST.items():
            check_scalar(getattr(self, name), name, kind, min_val=least)
        if self.covariance_type not in (known := [*FAMILIES, LOW_RANK, "auto"]):
            raise ValueError(f"covariance_type must be one of {', '.join(known)}")
        if self.means_init is not None and self.covariance_type not in FAMILIES:
            raise ValueError(f"means_init does not go with {self.covariance_type!r}")
        return em.Options(
            self.covariance_type,
            self.reg_covar,
            self.shrinkage,
            self.n_init,
            self.max_iter,
            self.tol,
        )
