"""Offer the Gaussian mixture as a scikit-learn estimator."""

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
    """Fit a Gaussian mixture by expectation-maximisation (EM), as a scikit-learn estimator.

    Unlike `cluster`, this estimator uses the columns as they are, and does not look for outlying
    values. NaN marks a missing value, which every method integrates out.

    Parameters
    ----------
    n_components : int, default=1
        The number of clusters.
    covariance_type : {"full", "tied", "diag", "spherical", "lowrank", "auto"}, default="full"
        The form of the clusters' covariances.

        * "full" gives each cluster its own covariance matrix.
        * "tied" gives all clusters the same covariance matrix.
        * "diag" gives each cluster its own variance for each column.
        * "spherical" gives each cluster a single variance.
        * "lowrank" gives all clusters the same covariance, which is made of a few factors and a
          noise variance for each column. It suits tables with many columns.
        * "auto" searches among all of these forms, as ``neurosep cluster`` does.

        "lowrank" and "auto" use the command's search, which has its own starts and its own rules
        for stopping, in place of `n_init` and `tol`.
    tol : float, default=1e-8
        EM stops when no mean moves by this much in an iteration. The move is measured in standard
        deviations of each column.
    reg_covar : float, default=1e-6
        The share of each column's variance that is added to the diagonal of the covariances.
        Because it is a share, the units of the columns do not matter.
    shrinkage : float, default=4.0
        How strongly each cluster's covariance is drawn towards the pooled covariance. The pooled
        covariance counts as this many extra rows for each column, or as this many rows in all for
        "diag" and "spherical". With `shrinkage` and `reg_covar` both at 0, the fit is textbook EM.
    max_iter : int, default=500
        The greatest number of EM iterations in a run.
    n_init : int, default=10
        The number of starts from k-means. Each start is run briefly, and the one with the highest
        likelihood is then run to the end.
    means_init : array-like of shape (n_components, n_features), default=None
        The means to start from. If they are given, EM runs once from these means, with identity
        covariances and equal weights. They cannot be combined with "lowrank" or "auto".
    random_state : int or numpy.random.RandomState, default=None
        The seed for all random choices. Give an integer to get the same fit every time.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
        The weight of each cluster in the mixture.
    means_ : ndarray of shape (n_components, n_features)
        The mean of each cluster.
    covariances_ : ndarray
        The covariances. The shape is (n_components, n_features, n_features) for "full",
        (n_features, n_features) for "tied" and "lowrank", (n_components, n_features) for "diag",
        and (n_components,) for "spherical".
    covariance_type_ : str
        The form of covariance that was fitted. With "auto", it is the form that the search chose.
    converged_ : bool
        Whether the last run of EM converged within `max_iter` iterations.
    n_iter_ : int
        The number of iterations in the last run of EM.
    lower_bound_ : float
        The mean log-likelihood of a training row under the fitted mixture.
    n_features_in_ : int
        The number of columns that `fit` was given.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of the columns that `fit` was given. The attribute exists only if all the names
        were strings.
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
        """Fit the mixture to the rows of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to fit. NaN marks a missing value.
        y : None, default=None
            This argument is ignored. It exists for compatibility with scikit-learn.

        Returns
        -------
        self : GaussianMixture
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter is out of range, if a column has no values, or if X has fewer distinct
            rows than there are clusters to start from k-means.
        """
        points, options = validate_data(self, X, **_VALUES), self._options()
        if np.isnan(points).all(axis=0).any():
            raise ValueError("A column of X is all NaN. Remove that column.")
        seed = check_random_state(self.random_state).randint(2**31)
        if self.covariance_type not in FAMILIES:
            (best,) = selection.candidates(points, [self.n_components], options, seed)
            options, result = best.options, selection.finish(points, best, seed)
        elif self.means_init is None:
            result = em.fit(points, self.n_components, options, np.random.default_rng(seed))
        else:
            means = check_array(self.means_init, dtype=np.float64)
            if means.shape != (self.n_components, points.shape[1]):
                raise ValueError(
                    "The shape of means_init must be (n_components, n_features), "
                    f"not {means.shape}."
                )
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
        """Fit the mixture to the rows of X, and return each row's likeliest cluster.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to fit. NaN marks a missing value.
        y : None, default=None
            This argument is ignored. It exists for compatibility with scikit-learn.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The cluster of each row, counted from 0.
        """
        return self.fit(X).predict(X)

    def predict(self, X: ArrayLike) -> Ints:
        """Return the likeliest cluster of each row of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to assign. NaN marks a missing value.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The cluster of each row, counted from 0.
        """
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probability that each row of X belongs to each cluster.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to assign. NaN marks a missing value.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_components)
            The posterior probabilities of the clusters. Each row sums to 1.
        """
        return em.responsibilities(self._points(X), self._model)

    def score_samples(self, X: ArrayLike) -> Floats:
        """Return the log-likelihood of each row of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to score. NaN marks a missing value.

        Returns
        -------
        log_likelihoods : ndarray of shape (n_samples,)
            The logarithm of the mixture's density, over the values that each row has.
        """
        return np.concatenate([scores for _, scores in posteriors(self._points(X), self._model)])

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Return the mean log-likelihood of the rows of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to score. NaN marks a missing value.
        y : None, default=None
            This argument is ignored. It exists for compatibility with scikit-learn.

        Returns
        -------
        log_likelihood : float
            The mean of `score_samples`. Higher is better.
        """
        return float(self.score_samples(X).mean())

    def bic(self, X: ArrayLike) -> float:
        """Return the Bayesian information criterion (BIC) of the fitted mixture on X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to score. NaN marks a missing value.

        Returns
        -------
        bic : float
            The value of the criterion. Lower is better.
        """
        scores = self.score_samples(X)
        return em.bic(float(scores.mean()), len(scores), self._n_parameters)

    def aic(self, X: ArrayLike) -> float:
        """Return the Akaike information criterion (AIC) of the fitted mixture on X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to score. NaN marks a missing value.

        Returns
        -------
        aic : float
            The value of the criterion. Lower is better.
        """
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
            raise ValueError(f"The value of covariance_type must be one of {', '.join(known)}.")
        if self.means_init is not None and self.covariance_type not in FAMILIES:
            raise ValueError(
                "The argument means_init does not go with "
                f"covariance_type={self.covariance_type!r}. Leave out means_init, or choose "
                "another covariance_type."
            )
        return em.Options(
            self.covariance_type,
            self.reg_covar,
            self.shrinkage,
            self.n_init,
            self.max_iter,
            self.tol,
        )
