"""Turning a frame back into a file's own terms, so that what was not changed comes back as it was."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..frames.limits import is_censored
from .formats import FieldFormat
from .sheet import Sheet


def column_names(frame: pd.DataFrame, source: Sheet | None) -> list[str] | None:
    """The header as it was typed; None if these columns had none."""
    if source is None:
        return [str(label) for label in frame.columns]
    if not source.header and frame.columns.equals(source.frame.columns):
        return None
    named = source.columns if source.header else {}
    return [named[label].name if label in named else str(label) for label in frame.columns]


def as_fields(label: Hashable, values: pd.Series, source: Sheet | None) -> list[str]:
    """Unchanged fields as they were typed, and new ones in their column's spelling."""
    fields = np.full(len(values), "", object)
    new = values.notna().to_numpy(copy=True)
    field_format = FieldFormat()
    if source is not None and (column := source.columns.get(label)) and column.field_format:
        field_format = column.field_format
        same = _unchanged(values, source.frame[label])
        fields[same] = column.raw.to_numpy()[same]
        new[same] = False
    elif source is not None and label in source.alike:
        field_format = source.columns[source.alike[label]].field_format or field_format
    fields[new] = [field_format.write(value) for value in values[new].tolist()]
    return fields.tolist()


def as_arrow(frame: pd.DataFrame, source: Sheet | None) -> pa.Table:
    """With the types, index and metadata that the source stored, if `frame` is that source filled."""
    if source is None or source.stored is None or not source.is_start_of(frame):
        return pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False)
    table = source.stored
    for label, column in source.columns.items():
        same = ~changed(frame[label], source.frame[label])
        if not same.all():
            merged = _merged(column.raw.combine_chunks(), same, pa.array(frame[label], from_pandas=True))
            table = table.set_column(column.place, table.field(column.place).with_type(merged.type), merged)
    table = table if table.schema.equals(source.stored.schema) else table.replace_schema_metadata()
    for label in frame.columns[source.frame.shape[1] :]:
        table = table.append_column(str(label), pa.array(frame[label], from_pandas=True))
    return table


def changed(values: pd.Series, before: pd.Series) -> Any:
    differs = np.ones(len(values), bool)
    differs[_unchanged(values, before)] = False
    return differs


def _unchanged(values: pd.Series, before: pd.Series) -> Any:
    """The positions at which both hold the same value, or both a gap."""
    count = min(len(values), len(before))
    new, old = (series.iloc[:count].reset_index(drop=True) for series in (values, before))
    if new.dtype.kind == "f" and old.dtype.kind == "O":  # numbers that were text for the sake of cells such as "<0.5"
        old = old.mask(is_censored(old))
        with suppress(TypeError, ValueError):
            old = old.astype(float)
    if new.dtype != old.dtype or new.dtype == object:
        new, old = (series.astype(object).where(series.notna(), None) for series in (new, old))
    return np.flatnonzero((new == old).to_numpy(bool, na_value=False) | (new.isna() & old.isna()).to_numpy())


def _merged(raw: pa.Array, same: Any, values: pa.Array) -> pa.Array:
    """`raw` with the changed values in its own type or, where that cannot hold them, all of `values`."""
    kind = raw.type
    changed = pc.if_else(same, None, values)
    try:
        if pa.types.is_dictionary(kind):
            codes = pc.index_in(changed, raw.dictionary.cast(changed.type))
            if codes.null_count > changed.null_count:  # a label that this part of the file does not list
                return pc.if_else(same, raw.cast(kind.value_type), changed.cast(kind.value_type)).cast(kind)
            codes = pc.if_else(same, raw.indices, codes.cast(kind.index_type))
            return pa.DictionaryArray.from_arrays(codes, raw.dictionary, ordered=kind.ordered)
        return pc.if_else(same, raw, changed.cast(kind, safe=not pa.types.is_temporal(kind)))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return values


def off_codes(frame: pd.DataFrame, source: Sheet) -> pd.DataFrame:
    """Return `frame` with each fill that would be read as a missing code moved to the nearest observed value."""
    for label, column in source.columns.items():
        before = source.frame[label]
        if column.codes and before.dtype.kind in "if" and before.notna().any():
            values, seen = frame[label].to_numpy(float, na_value=np.nan), np.unique(before.dropna().to_numpy())
            coded = before.isna().to_numpy() & np.any([(lo <= values) & (values <= hi) for lo, hi in column.codes], 0)
            frame = frame.copy(deep=False)
            frame[label] = frame[label].mask(coded, seen[np.searchsorted(seen[1:] / 2 + seen[:-1] / 2, values)])
    return frame
