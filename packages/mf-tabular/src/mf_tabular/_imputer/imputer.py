"""The scikit-learn transformer."""

import copy
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from mf_core import InputError, load_model
from mf_core.base import Floats, check_seed, warn
from mf_core.engine import findable, resolve_device
from mf_core.plugins import Settings

from .._fill.filler import IN_PYTHON, wild_warning
from .._fill.recognition import plain_series
from .._fill.timing import timing_of
from .._schema.columns import Passed
from .._schema.containers import as_fitted, as_frame, dtypes_of, is_from, like
from .._schema.names import extreme_columns, listed
from .._schema.schema import Rules, Schema
from . import stored as _stored
from .answers import Answers, FrameAnswers


class MatrixFormerImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fill the gaps in a table of numbers, booleans, labels and dates.

    It takes an array, a pandas frame or a Polars frame, and answers in kind, with the same labels
    and dtypes. Parameters name a column by its label or its position.

    Parameters
    ----------
    model : str, path or loaded model
        As for `mf_core.complete`.
    device : str
        Where the network runs.
    random_state : int, RandomState or None
        Picks the context of a large table, and seeds `sample`.
    categorical : list of columns
        Columns to treat as labels whatever they look like, such as numeric codes.
    passthrough : list of columns
        Columns to neither use nor fill.
    bounds : dict of column to (low, high)
        Limits on the fills and draws. A side is a value, another column's name, or None to leave it open.
        Otherwise a column with no negative cell gets none. A bound that most observed cells lie beyond is a limit of
        detection, and the column's gaps are censored cells. Text such as "<0.5" among numbers is one too.
    missing_values : marker, list of markers, or dict of column to either
        What counts as a gap besides NaN, None, `pd.NA` and `pd.NaT`.
    add_indicator : bool
        Whether `transform` appends a missingness flag for each column that had gaps at `fit`.
    keep_extremes : bool or list of columns
        The columns whose cells are real however far they lie from the others. Elsewhere such a cell is
        named in a warning, and no fill uses it.
    where : dict of column to expression
        Fill the column only in rows where the expression holds, such as `{"reason": "left == 1"}`.
    derived : dict of column to expression
        Compute the column's gaps from the filled row, such as `{"bmi": "kg / m**2"}`.
    time : column, name of an index level, or "index"
        When each row was observed. A gap is then filled from the rows around it too.
    by : column, name of an index level, or a list of them
        Whose row it is, for many series or repeated visits.
    past_only : bool
        With `time`, whether a fill may read only its own time and what came before.
    circular : dict of column to number
        Columns of angles, each with the length of its turn, such as `{"wind": 360, "hour": 24}`. A column that is
        named as a direction and spans a turn needs no entry; None says that it is a plain number.
    fill_skipped : bool or None
        Whether to fill a column in the rows that seem to skip it: those at a level of another column where it is
        never observed. None leaves such gaps if they are most of the column's, unless `X` is an array or `fit` is
        given `y`, and warns of what it did.

    Attributes
    ----------
    passed_through_ : list
        The columns that are neither used nor filled: identifiers, free text, empty columns, and `passthrough`.
    n_features_in_ : int
        The number of columns at `fit`.
    feature_names_in_ : array
        Their names, if all are text.
    """

    __module__ = "mf_tabular"  # pickles name the class by its public path

    def __init__(
        self,
        model: Any = "compact",
        device: str = "auto",
        random_state: Any = 0,
        *,
        categorical: Any = None,
        passthrough: Any = None,
        bounds: Any = None,
        missing_values: Any = None,
        add_indicator: bool = False,
        keep_extremes: Any = False,
        where: Any = None,
        derived: Any = None,
        time: Any = None,
        by: Any = None,
        past_only: bool = False,
        circular: Any = None,
        fill_skipped: bool | None = None,
    ) -> None:
        self.model, self.device, self.random_state = model, device, random_state
        self.categorical, self.passthrough, self.bounds = categorical, passthrough, bounds
        self.missing_values, self.add_indicator = missing_values, add_indicator
        self.keep_extremes, self.where, self.derived = keep_extremes, where, derived
        self.time, self.by, self.past_only = time, by, past_only
        self.circular, self.fill_skipped = circular, fill_skipped

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of the table `X`, and return the imputer.

        The values of `y` are never read. Giving it, as a pipeline does, says that a model will take the result, so
        skipped questions are filled and an empty column gets zeros.
        """
        self._prepare(X, y)
        self._answers.filler.fit()
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit on `X` and return it filled; `y` is as for `fit`. The model runs only if there is a gap to fill."""
        self._prepare(X, y)
        return self._transform(X)

    def transform(self, X: Any) -> Any:
        """Return a copy of `X` with each gap's predictive mean, or its likeliest label.

        Without `time` and `by`, no row's answer depends on the other rows of `X`, and a Dask frame gives a lazy one.
        """
        return self._transform(X)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Any, Any]:
        """Return a low and a high table, between which each cell of `X` lies with probability `level`.

        A gap among labels without an order has no interval and stays a gap; see `predict_probabilities`.
        """
        answers = self._read(X)
        low, high = answers.interval(level)
        return self._like(X, low, answers.codes), self._like(X, high, answers.codes)

    def predict_probabilities(self, X: Any) -> dict[Any, Any]:
        """Return, for each column of labels or booleans, a frame of class probabilities with the rows of `X`."""
        answers = self._read(X)
        result = {}
        for index, chances in answers.probabilities().items():
            table = pd.DataFrame(chances, answers.frame.index, list(self._answers.filler.labels[index].levels))
            result[self._answers.schema.names[index]] = (
                like(X[:, :0], table.rename(columns=str)) if is_from(X, "polars") else table
            )
        return result

    def sample(self, X: Any, count: int = 5, *, shift: Mapping[Any, Any] | None = None, seed: int | None = None) -> Any:
        """Return `count` completed copies of `X` for multiple imputation: a list of frames, or one stacked array.

        Each is drawn from its own fit to half of the context, corrected on the other half. A row's gaps are
        drawn jointly, and take values that their columns can take.
        `shift` adds an amount to the draws of a column, or log odds to some of its levels:
        `{"income": -5000, "smokes": {True: 1.0}}`. `seed` overrides `random_state`.
        """
        answers = self._read(X)
        tables = [self._like(X, table, answers.codes) for table in answers.draws(count, shift, seed)]
        return np.stack(tables) if isinstance(tables[0], np.ndarray) else tables

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the input's names, and then those of any indicators. `input_features` names an array's columns."""
        names = super().get_feature_names_out(input_features)
        return np.array([*names, *(_flag_name(names[index]) for index in self._flagged)], dtype=object)

    def _prepare(self, X: Any, y: Any) -> None:
        frame, seed = as_frame(X), self.random_state
        if frame.empty:
            unit = "sample" if frame.shape[1] else "feature"
            raise InputError(f"the table has 0 {unit}(s) (shape={frame.shape}) while a minimum of 1 is required.")
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**31 - 1)
        load_model(self.model), resolve_device(self.device)  # a mistake in either shows now, not at the first gap
        timing = timing_of(frame, self.time, self.by, self.past_only)
        passed = [*listed(self.passthrough), *(timing.keys(frame) if timing else ())]
        rules = Rules(
            self.categorical, passed, self.bounds, self.missing_values, self.where, self.derived, self.circular
        )
        if not isinstance(self.fill_skipped, bool | np.bool_ | None):
            raise InputError(f"fill_skipped takes True, False or None; got {self.fill_skipped!r}")
        from_array = frame is not X and not is_from(X, "polars")
        schema = Schema.infer(frame, rules, from_array, for_a_model=from_array or y is not None)
        settings = Settings(findable(self.model), str(self.device), check_seed(seed))
        answers = Answers.of(
            frame, schema, settings, extreme_columns(schema.names, self.keep_extremes), timing, self.past_only
        )
        codes = answers.codes
        if not timing and (keys := plain_series(frame)):
            warn(
                "the rows look like a series, but each is filled without its neighbours; "
                f"pass {keys.spelt()}, with past_only=True if no fill may read the future"
            )
        if (wild := answers.filler.wild(codes)).any():
            warn(wild_warning(frame, codes, wild, IN_PYTHON))
        answers = answers.checked(frame, self.fill_skipped, ("fill_skipped=True", "fill_skipped=False"))
        self._check_columns(frame, reset=True)
        self._dtypes = (
            dtypes_of(schema.write(X.iloc[:0], codes[:0], codes[:0])) if isinstance(X, pd.DataFrame) else None
        )
        self._answers = answers
        self._flagged: list[int] = np.flatnonzero(np.isnan(codes).any(0)).tolist() if self.add_indicator else []
        self.passed_through_ = [n for n, c in zip(schema.names, schema.columns, strict=True) if isinstance(c, Passed)]

    def _transform(self, X: Any) -> Any:
        answers = self._read(X)
        filled, codes = answers.point(), answers.codes
        for index in self._flagged:
            filled.insert(filled.shape[1], _flag_name(filled.columns[index]), np.isnan(codes[:, index]), True)
        output = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        # scikit-learn would turn a Polars frame into objects on its way to pandas.
        return filled if output == "pandas" and is_from(X, "polars") else self._like(X, filled, codes)

    def _like(self, X: Any, filled: pd.DataFrame, codes: Floats) -> Any:
        if self._dtypes and isinstance(X, pd.DataFrame):
            return as_fitted(filled, np.isnan(codes), self._dtypes)
        return like(X, filled)

    def _read(self, X: Any) -> FrameAnswers:
        check_is_fitted(self)
        frame = as_frame(X)
        self._check_columns(frame, reset=False)
        answers = self._answers.to(frame)
        # `fit` has named the wild cells of its own table.
        if answers.wild.any() and not np.array_equal(answers.codes, self._answers.codes, equal_nan=True):
            warn(wild_warning(frame, answers.codes, answers.wild, IN_PYTHON))
        return answers

    def _check_columns(self, frame: pd.DataFrame, reset: bool) -> None:
        try:
            validate_data(self, frame, reset=reset, skip_check_array=True)
        except (TypeError, ValueError) as error:
            raise InputError(str(error)) from error
        # scikit-learn compares only names that are text.
        names = frame.columns.tolist()
        if not reset and names != (fitted := self._answers.schema.names) and set(names) == set(fitted):
            raise InputError(f"the columns must be in the order that they had at fit: {fitted}")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = vars(self).copy()
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return _stored.store(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = _stored.restore(state)


def _flag_name(name: Any) -> str:
    return f"missingindicator_{name}"


def lazy_on_dask(transform: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Make `transform` lazy on Dask. This wraps scikit-learn's `set_output`, which would pull the frame into memory."""

    @wraps(transform)
    def wrapper(self: Any, X: Any) -> Any:
        if not is_from(X, "dask.dataframe"):
            return transform(self, X)
        if self.time is not None or self.by is not None:
            raise InputError("rows in time read one another, so they cannot be filled in partitions; call compute()")
        from dask.delayed import delayed

        # One key in the graph, so a worker rebuilds the context once and not for each partition.
        # A copy, so that a later refit does not change a result that is still to be computed.
        shared = delayed(copy.copy(self), traverse=False)
        meta = self._transform(X._meta)  # noqa: SLF001
        # Dask calls a Parquet column of booleans bool, and a sample of it with gaps is object. Filled, it is bool.
        schema = self._answers.schema
        ruled = [*schema.where, *(skip[0] for skip in schema.skips)]
        gapped = [*self.passed_through_, *(schema.names[index] for index in ruled)]
        flags = {name: bool for name, dtype in X.dtypes.items() if dtype == bool and name not in gapped}  # noqa: E721
        return X.map_partitions(_transform_partition, shared, meta=meta).astype(flags)

    return wrapper


def _transform_partition(partition: pd.DataFrame, imputer: Any) -> pd.DataFrame:
    return imputer._transform(partition)  # noqa: SLF001


MatrixFormerImputer.transform = lazy_on_dask(MatrixFormerImputer.transform)  # type: ignore[method-assign,assignment]
