"""A checked panel: outcomes, treatment and covariates over the same units and periods."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import lstsq
from scipy.sparse import block_array, coo_array
from scipy.sparse.csgraph import connected_components

from mf_core import InputError
from mf_core.base import Floats, Indices, Mask, about, as_matrix, check_count, listing
from mf_core.frames import time_order

MOST_CELLS = 2_000_000
MOST_PERIODS = 2_000


@dataclass(frozen=True, eq=False)
class Panel:
    outcomes: Floats  # (units, periods), NaN where missing
    treated: Mask
    units: pd.Index
    periods: pd.Index
    covariates: Mapping[Hashable, Floats] = field(default_factory=dict)
    framed: bool = False  # it came as a DataFrame
    cluster: pd.Index | None = None  # each unit's label
    given_weights: Floats | None = None
    cooldown: int = 0
    outages: Mask | None = None  # the cells that are set aside

    @cached_property
    def weights(self) -> Floats:
        return np.ones(len(self.units)) if self.given_weights is None else self.given_weights

    @cached_property
    def groups(self) -> Indices:
        """Each unit's independent group, as a number: that of its cluster, or else its own."""
        return np.arange(len(self.units)) if self.cluster is None else pd.factorize(self.cluster)[0]

    @property
    def group_labels(self) -> pd.Index:
        return self.units if self.cluster is None else self.cluster.unique()

    @property
    def group_noun(self) -> str:
        return "unit" if self.cluster is None else "cluster"

    @cached_property
    def exposed(self) -> Mask:
        """The treated cells, and those that are still cooling down."""
        time = np.arange(self.treated.shape[1])
        last = np.maximum.accumulate(np.where(self.treated, time, -np.inf), axis=1)
        return np.asarray(time - last <= self.cooldown)

    @cached_property
    def usable(self) -> Mask:
        """The cells that have an outcome and every covariate, and are not set aside."""
        known = np.asarray(~np.isnan([self.outcomes, *self.covariates.values()]).any(0))
        return known if self.outages is None else known & ~self.outages

    @cached_property
    def untreated(self) -> Floats:
        """The outcomes that a method may see, with NaN in the exposed and the unusable cells."""
        return np.where(self.usable & ~self.exposed, self.outcomes, np.nan)

    @cached_property
    def identified(self) -> Mask:
        return linked(~np.isnan(self.untreated))

    @cached_property
    def cells(self) -> tuple[Indices, Indices]:
        """The unit and period of each treated cell that counts in the effect."""
        rows, columns = np.nonzero(self.treated & self.usable & self.identified)
        return rows, columns

    @cached_property
    def treated_units(self) -> Indices:
        return np.unique(self.cells[0])

    @cached_property
    def history(self) -> int:
        """The fewest untreated outcomes that any treated unit has."""
        return int((~np.isnan(self.untreated[self.treated_units])).sum(1).min())

    @cached_property
    def controls(self) -> Indices:
        """The never-treated units that are observed in a period when another is treated."""
        return np.flatnonzero(~self.treated.any(1) & self.usable[:, np.unique(self.cells[1])].any(1))

    @cached_property
    def schedules(self) -> list[tuple[Mask, Indices]]:
        """Each distinct pattern of treated periods, with the treated units that have it."""
        patterns, members = np.unique(self.treated[self.treated_units], axis=0, return_inverse=True)
        return [(during, self.treated_units[members == number]) for number, during in enumerate(patterns)]

    @cached_property
    def treated_groups(self) -> Indices:
        return np.unique(self.groups[self.treated_units])

    @cached_property
    def control_groups(self) -> Indices:
        """The groups that hold a control and no unit that is ever treated."""
        return np.setdiff1d(self.groups[self.controls], self.groups[self.treated.any(1)])

    @cached_property
    def event_times(self) -> Indices:
        """For each treated cell, the number of periods since its spell of treatment began."""
        time = np.arange(self.treated.shape[1])
        return time - 1 - np.maximum.accumulate(np.where(self.treated, -1, time), axis=1)

    def of_units(self, rows: Indices) -> "Panel":
        return replace(
            self,
            outcomes=self.outcomes[rows],
            treated=self.treated[rows],
            units=self.units[rows],
            covariates={name: values[rows] for name, values in self.covariates.items()},
            cluster=None if self.cluster is None else self.cluster[rows],
            given_weights=None if self.given_weights is None else self.given_weights[rows],
            outages=None if self.outages is None else self.outages[rows],
        )

    def until(self, end: int) -> "Panel":
        """Return the panel of the periods before position `end`."""
        return replace(
            self,
            outcomes=self.outcomes[:, :end],
            treated=self.treated[:, :end],
            periods=self.periods[:end],
            covariates={name: values[:, :end] for name, values in self.covariates.items()},
            outages=None if self.outages is None else self.outages[:, :end],
        )

    def labelled(self, values: Floats) -> Any:
        return pd.DataFrame(values, self.units, self.periods) if self.framed else values


def linked(observed: Mask) -> Mask:
    """Mark the cells whose unit and period are joined by a chain of observed cells. No other can be predicted."""
    edges = coo_array(observed)
    _, component = connected_components(block_array([[None, edges], [edges.T, None]]))
    return np.asarray(component[: len(observed), None] == component[len(observed) :])


def make_panel(
    outcomes: Any,
    treated: Any,
    covariates: Mapping[Hashable, Any] | None = None,
    cluster: Any = None,
    weights: Any = None,
    cooldown: int = 0,
) -> Panel:
    """Check the arguments of `estimate_att`, and return them as a panel.

    Frames are matched by their labels, and their periods are put in order of time where the labels tell it.
    """
    framed = isinstance(outcomes, pd.DataFrame)
    if framed:
        for axis, kind in ((outcomes.index, "unit"), (outcomes.columns, "period")):
            if axis.has_duplicates:
                raise InputError(f"{kind} {listing(axis[axis.duplicated()], 1)} occurs twice in the panel")
    values = as_matrix(outcomes)
    check_size(*values.shape)
    units, periods = outcomes.axes if framed else map(pd.RangeIndex, values.shape)
    order = time_order(periods) if framed else None
    order = np.arange(len(periods)) if order is None else order

    def aligned(data: Any, name: str) -> Floats:
        if framed and isinstance(data, pd.DataFrame):
            for ours, theirs in zip(outcomes.axes, data.axes, strict=True):
                if len(odd := ours.symmetric_difference(theirs, sort=False)) or theirs.has_duplicates:
                    cause = f"only one of them has {listing(odd, 3)}" if len(odd) else "it repeats one"
                    raise InputError(f"{name} must have the panel's labels, but {cause}")
            data = data.reindex_like(outcomes)
        with about(name):
            matrix = as_matrix(data)
        if matrix.shape != values.shape:
            raise InputError(f"{name} has shape {matrix.shape}, but the panel has {values.shape} (units × periods)")
        return matrix[:, order]

    flags = aligned(treated, "treated_mask")
    # Pivoting an unbalanced frame leaves the same gaps in the mask as in the outcomes.
    if (bad := ~np.isin(flags, (0, 1)) & ~np.isnan([flags, values[:, order]]).all(0)).any():
        row, column = np.argwhere(bad)[0]
        raise InputError(
            f"treated_mask holds {flags[row, column]:g} for unit {listing(units[[row]])} "
            f"in period {listing(periods[order][[column]])}; it must be true or false"
        )
    if not isinstance(covariates, Mapping | None):
        raise InputError("covariates must map each name to a matrix of units × periods, or to a value for each unit")

    def covariate(data: Any, name: str) -> Floats:
        if np.ndim(data) == 1:
            data = np.tile(per_unit(data, name, units, framed).to_numpy()[:, None], len(periods))
        return aligned(data, name)

    return Panel(
        values[:, order],
        carried_forward(flags),
        units,
        periods[order],
        {name: covariate(data, f"covariate {name!r}") for name, data in (covariates or {}).items()},
        framed,
        None if cluster is None else cluster_labels(per_unit(cluster, "cluster", units, framed)),
        None if weights is None else unit_weights(per_unit(weights, "weights", units, framed)),
        check_count("cooldown", cooldown, least=0),
    )


def carried_forward(flags: Floats) -> Mask:
    """Return the treated mask. A period that a unit lacks keeps the state of the one before it."""
    return pd.DataFrame(flags).ffill(axis=1).to_numpy() == 1


def check_size(units: int, periods: int) -> None:
    if units * periods > MOST_CELLS or periods > MOST_PERIODS:
        raise InputError(
            f"{units:,} units × {periods:,} periods is past the limit of {MOST_CELLS:,} cells and "
            f"{MOST_PERIODS:,} periods; aggregate the periods or sample the controls"
        )


def per_unit(data: Any, name: str, units: pd.Index, framed: bool) -> pd.Series:
    """Return one value for each unit. A Series or a mapping is matched by label, and anything else by position."""
    if isinstance(data, Mapping) or (framed and isinstance(data, pd.Series)):
        data = pd.Series(data)
        if data.index.has_duplicates:
            twice = listing(data.index[data.index.duplicated()], 1)
            raise InputError(f"{name} must have one value for each unit, but {twice} occurs twice in its index")
        if len(absent := units.difference(data.index, sort=False)):
            raise InputError(f"{name} is matched to the units by label, and its index lacks {listing(absent, 3)}")
        return data.reindex(units)
    if np.shape(data) != (len(units),):
        raise InputError(
            f"{name} must have one value for each of the {len(units)} units, but has shape {np.shape(data)}"
        )
    return pd.Series(data).set_axis(units)


def treated_labels(panel: Panel, labels: Any) -> tuple[Indices, pd.Index]:
    """Return the number of each unit's label, and the treated units' distinct labels. A control needs none."""
    if isinstance(labels, Mapping) or (panel.framed and isinstance(labels, pd.Series)):
        given = per_unit(labels, "labels", panel.units[panel.treated_units], panel.framed)
    else:
        given = per_unit(labels, "labels", panel.units, panel.framed).iloc[panel.treated_units]
    if given.hasnans:
        raise InputError(f"treated unit {listing(given.index[given.isna()], 1)} has no label")
    numbers = np.zeros(len(panel.units), int)
    numbers[panel.treated_units], names = pd.factorize(given, sort=True)
    return numbers, names


def cluster_labels(given: pd.Series) -> pd.Index:
    if given.hasnans:
        raise InputError(f"unit {listing(given.index[given.isna()], 1)} has no cluster")
    return pd.Index(given)


def unit_weights(given: pd.Series) -> Floats:
    """Check the units' weights, and return them scaled to a mean of one."""
    weights = pd.to_numeric(given.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := ~(np.isfinite(weights) & (weights > 0))).any():
        raise InputError(
            f"the weight of unit {listing(given.index[bad][:1])} is {given[bad].tolist()[0]!r}; "
            "a weight must be a positive number, so drop a unit that should not count"
        )
    weights = weights / weights.max()
    return weights / weights.mean()


def two_way_fit(values: Floats, weights: Floats | None = None, traits: Floats | None = None) -> Floats:
    """Return the unit effect plus the period effect in every cell, fitted on the observed cells.

    A row with no observed cell is NaN. `weights` has one entry for each unit. With `traits` (units, count), each period
    also has a slope on each trait.
    """
    seen = ~np.isnan(values).all(1)
    design = np.ones((len(values), 1)) if traits is None else np.c_[np.ones(len(values)), traits]
    weights = np.ones(len(values)) if weights is None else weights
    periods = design @ _period_terms(values[seen], weights[seen], design[seen])
    units = np.full(len(values), np.nan)
    units[seen] = np.nanmean((values - periods)[seen], 1)
    return units[:, None] + periods


def _period_terms(values: Floats, weights: Floats, design: Floats) -> Floats:
    """Return the periods' coefficients (terms, periods), with the units' effects solved out."""
    observed = ~np.isnan(values)
    within = np.nan_to_num(values - np.nanmean(values, 1, keepdims=True))
    shares = observed / observed.sum(1, keepdims=True)
    products = [[weights * first * second for second in design.T] for first in design.T]
    normal = np.block([[np.diag(w @ observed) - (observed.T * w) @ shares for w in row] for row in products])
    moments = (design.T * weights) @ within
    size = np.abs(moments).max() or 1.0
    terms = lstsq(normal, moments.ravel() / size, cond=1e-11, lapack_driver="gelsy")[0]
    return np.asarray(size * terms.reshape(moments.shape))
