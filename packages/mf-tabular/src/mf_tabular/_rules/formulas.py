"""The rules `where` and `derived`, evaluated on codes: which questions were asked, and what follows from the rest."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from mf_core import InputError
from mf_core.base import Floats, Indices, Mask, counted, listing, warn

from .._schema.column_types import FEW_LEVELS
from .._schema.columns import UNSEEN, Labels, Numbers, Passed, Times
from .._schema.schema import Schema, unmarked
from .._schema.support import Support, decimals_of, step_of
from .expressions import Expression

TYPO = 3.0  # a formula's miss beyond this many times the ninth decile of its misses is a typo, and not rounding

Rounding = Callable[[int, Floats], Floats]  # of one column's codes


class Formulas:
    """The user's rules, in an order in which each follows its inputs. `context` holds the fitted codes."""

    def __init__(self, schema: Schema, context: Floats, rounding: Rounding) -> None:
        self.schema = schema
        self.context = context
        self._rounding = rounding
        self.where = {i: Expression.parse(text, schema.names, "where") for i, text in schema.where.items()}
        self.derived = {i: Expression.parse(text, schema.names, "derived") for i, text in schema.derived.items()}
        self._inputs: dict[int, set[int]] = {}
        for index, expression in [*self.where.items(), *self.derived.items()]:
            self._inputs.setdefault(index, set()).update(expression.inputs)
        try:
            self.columns = list(TopologicalSorter(self._inputs).static_order())  # those that a rule reads or sets
        except CycleError as error:
            circle = listing([schema.names[index] for index in error.args[1][1:]], 8)
            raise InputError(f"where and derived go in a circle through {circle}") from error
        self.order = [index for index in self.columns if index in self._inputs]

    def sources(self, columns: Iterable[int]) -> set[int]:
        """Return these columns, with each derived one replaced by those that it is computed from."""
        found = (self.sources(self.derived[index].inputs) if index in self.derived else {index} for index in columns)
        return set().union(*found)

    def follow_ups(self, gate: int) -> frozenset[int]:
        """Return the columns whose gaps could give a gate's value away, because it decides whether they are asked."""
        found = {index for index, condition in self.where.items() if gate in self.sources(condition.inputs)}
        for index in self.order:
            if self._inputs[index] & found:
                found.add(index)
        return frozenset(found)

    def free(self, used: Collection[int]) -> list[int]:
        """Return the ruled columns among `used` that the model fills, in order."""
        return [index for index in self.columns if index in used and index not in self.derived]

    def stages(self, columns: Iterable[int]) -> dict[frozenset[int], list[int]]:
        """Group columns by the follow-ups that the model must not see when it fills them."""
        stages: dict[frozenset[int], list[int]] = {}
        for index in columns:
            stages.setdefault(self.follow_ups(index), []).append(index)
        return stages

    def round(self, index: int, codes: Floats) -> Floats:
        """Round a column's fills as they will be written, so that a rule sees what the user will."""
        column = self.schema.columns[index]
        if index in self.columns and isinstance(column, Numbers) and column.whole:
            codes = codes.round()
        return self._rounding(index, codes)

    def snap(self, index: int, codes: Floats, exact: bool) -> Floats:
        """Move codes to the nearest values that the column can take. If `exact`, a float may take any."""
        support, column = self._supports[index], self.schema.columns[index]
        if exact and not (support.levels or (isinstance(column, Numbers) and column.whole)):
            return codes
        return self.round(index, support.nearest(codes))

    def unit(self, index: int) -> float:
        return float(cells.std() or 1) if len(cells := self._seen(index)) else 1.0

    def takes_codes(self, index: int) -> bool:
        """Tell whether a column has codes to compare. One that was empty at the fit has none."""
        return not (self.schema.passes(index) or np.isnan(self.context[:, index]).all())

    def tolerance(self, index: int) -> float:
        """Return how far a derived cell may lie from its formula: half of its last digit, or as far as others do."""
        return self._tolerances.get(index, 0.0)

    def check(self, frame: pd.DataFrame) -> None:
        """Refuse an expression that cannot be computed, and warn of those that the fitted `frame` contradicts."""
        rows = Rows.of(self, frame, self.context)
        names = self.schema.names
        broken = []
        for index, condition in self.where.items():
            seen = ~np.isnan(self.context[:, [index, *condition.inputs]]).any(1)
            if count := (seen & ~rows.holds(index)).sum():
                broken.append(
                    f"{names[index]!r} is observed in {counted(count, 'row')} where {condition.text!r} is false"
                )
        for index, formula in self.derived.items():
            misses = np.abs(rows.computed(index) - self.context[:, index])
            cells = self._seen(index)
            slack = 0.0
            if isinstance(self.schema.columns[index], Numbers) and len(cells):  # inputs and result may be rounded
                slack = 0.1 * cells.std() + 1e-6 * np.abs(cells).max() + _half_digit(cells)
            if self.takes_codes(index) and (count := (misses > slack).sum()):
                broken.append(f"{names[index]!r} differs from {formula.text!r} in {counted(count, 'observed row')}")
        if broken:
            warn(f"{'; '.join(broken)}. Observed cells stay as they are; check them and the rules")

    @cached_property
    def _supports(self) -> dict[int, Support]:
        supports = {index: Support.infer(self.schema.columns[index], self.context[:, index]) for index in self.columns}
        for index, own in supports.items():
            if len(own.levels) > FEW_LEVELS:  # counts, of which a rule may need one that was never seen
                supports[index] = Support(step=step_of(self._seen(index)))
            elif own.levels:
                supports[index] = own.with_zero()
        return supports

    @cached_property
    def _tolerances(self) -> dict[int, float]:
        rows = Rows.of(self, None, self.context)
        tolerances = {}
        for index in filter(self.takes_codes, self.derived):
            if not isinstance(self.schema.columns[index], Labels):
                cells = self._seen(index)
                misses = np.abs(rows.computed(index) - self.context[:, index])
                misses = np.r_[0, misses[~np.isnan(misses)]]
                usual = misses[misses <= TYPO * np.quantile(misses, 0.9)].max()
                tolerances[index] = max(usual, _half_digit(cells)) + 1e-9 * cells.std() + 1e-13 * np.abs(cells).max()
        return tolerances

    def _seen(self, index: int) -> Floats:
        cells = self.context[:, index]
        return cells[~np.isnan(cells)]


@dataclass
class Rows:
    """The ruled columns of some rows of a frame, as codes. A row occurs once for each value that is tried in it."""

    formulas: Formulas
    frame: pd.DataFrame | None  # it holds the cells that have no code: text that passes through, and unseen labels
    positions: Indices  # in the frame
    codes: dict[int, Floats]
    # `apply` sets these two.
    results: dict[int, pd.Series] = field(default_factory=dict)  # the derived columns that have no codes
    formula_codes: dict[int, Floats] = field(default_factory=dict)  # what each formula gives, also at observed cells

    @classmethod
    def of(cls, formulas: Formulas, frame: pd.DataFrame | None, codes: Floats) -> "Rows":
        return cls(formulas, frame, np.arange(len(codes)), {i: codes[:, i].copy() for i in formulas.columns})

    @classmethod
    def trying(
        cls,
        formulas: Formulas,
        frame: pd.DataFrame | None,
        positions: Indices,
        given: dict[int, Floats],
        tried: Mapping[int, Floats],
    ) -> "Rows":
        """Return the `given` rows with `tried` values in their gaps."""
        codes = given | {index: np.where(np.isnan(given[index]), own, given[index]) for index, own in tried.items()}
        return cls(formulas, frame, positions, codes)

    def apply(self, given: Mapping[int, Floats]) -> dict[int, Mask]:
        """Compute the derived cells that `given` lacks, and empty those not asked. Return who was asked what."""
        formulas = self.formulas
        asked = {}
        for index in formulas.order:
            gaps = np.isnan(given[index])
            if index in formulas.where:
                asked[index] = self.holds(index)
            wanted = gaps & asked.get(index, True)
            if index in formulas.derived:
                computed = self.formula_codes[index] = self.computed(index)
                self.codes[index] = np.where(gaps, formulas.round(index, computed), given[index])
                is_label = isinstance(formulas.schema.columns[index], Labels)
                if not formulas.takes_codes(index) or (is_label and (computed[wanted] == UNSEEN).any()):
                    own, values = self._own(index), self._evaluate(index)
                    merged = own.astype(object).mask(wanted, values.to_numpy(object))
                    self.results[index] = values.where(wanted) if own.isna().all() else merged
            self.codes[index] = np.where(gaps & ~wanted, np.nan, self.codes[index])
        return asked

    def holds(self, index: int) -> Mask:
        """Tell in which rows a column's question is asked. One behind a question that has no answer is not."""
        condition = self.formulas.where[index]
        result = self._result(condition).astype(object)
        if not result.dropna().isin([True, False, 0, 1]).all():
            raise InputError(
                f"where needs an expression that is true or false, such as 'age >= 18'; got {condition.text!r}"
            )
        return np.asarray(result.where(result.notna(), False), bool)

    def computed(self, index: int) -> Floats:
        """Return the codes of a derived column's formula, with gaps where it has no finite value."""
        schema = self.formulas.schema
        column = schema.columns[index] if self.formulas.takes_codes(index) else Passed("nothing observed")
        return column.read(self._evaluate(index).rename(schema.names[index]))

    def _evaluate(self, index: int) -> pd.Series:
        values = self._result(self.formulas.derived[index])
        return values.mask(np.isinf(values.to_numpy(float, na_value=np.nan))) if values.dtype.kind == "f" else values

    def _result(self, expression: Expression) -> pd.Series:
        return expression([self._cells(index) for index in expression.inputs])

    def _cells(self, index: int) -> pd.Series:
        """Return a column in a dtype that expressions can compute with."""
        column, codes = self.formulas.schema.columns[index], self.codes[index]
        if index in self.results or isinstance(column, Passed):
            cells = self.results[index] if index in self.results else self._own(index)
        elif isinstance(column, Labels):
            places = np.where(np.isnan(codes), -1, codes).astype(int)
            cells = pd.Series(pd.Categorical.from_codes(places, pd.Index(column.levels, dtype=object), column.ordered))
            if not column.ordered:
                cells = cells.astype(object).mask(codes == UNSEEN, self._own(index).to_numpy(object))
        elif isinstance(column, Times):
            own = self._own(index)
            cells = pd.Series(column.values(np.nan_to_num(codes), own)).mask(np.isnan(codes))
            return cells.mask(own.notna(), own) if own.dtype.kind == cells.dtype.kind else cells
        else:
            return pd.Series(codes)
        if isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.ordered:
            return cells
        return cells.astype("boolean") if infer_dtype(cells) == "boolean" else cells.astype(object).infer_objects()

    def _own(self, index: int) -> pd.Series:
        if self.frame is None:
            return pd.Series(np.nan, range(len(self.positions)))
        cells = unmarked(self.frame.iloc[:, index], self.formulas.schema.markers[index])
        return cells.iloc[self.positions].reset_index(drop=True)


def _half_digit(cells: Floats) -> float:
    return 0.0 if (places := decimals_of(cells)) is None else 0.5 / 10**places
