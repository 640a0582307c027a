"""A fit as plain data, for pickles.

Version 1 lacks what was solved for, and so is fitted again. Version 2 holds the positions of `time` and `by` in place
of their names. Versions up to 3 have no censored cells, angles or skips.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mf_core import InputError
from mf_core.base import Timeline, warn
from mf_core.engine import SavedFit, resolve_device
from mf_core.plugins import Settings

from .._fill.censoring import Censored, Censoring
from .._fill.series import make_filler
from .._fill.timing import Timing
from .._schema.names import listed
from .._schema.schema import Schema
from .answers import Answers

VERSION = 4
ADDED = {"keep_extremes": False, "past_only": False} | dict.fromkeys(
    ("where", "derived", "time", "by", "circular", "fill_skipped", "_dtypes", "_timing")
)  # since version 1


def store(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the state of an imputer with these attributes."""
    state = {**attributes, "format": VERSION}
    if answers := state.pop("_answers", None):
        state["_schema"] = answers.schema.state()
        state["_engine"] = answers.filler.state() | {"limits": answers.censoring.fitted.ends}
        state["_timing"] = answers.timing and vars(answers.timing)
    return state


def restore(state: Mapping[str, Any]) -> dict[str, Any]:
    attributes = {**ADDED, **state}
    if (version := attributes.pop("format")) > VERSION:
        raise InputError(
            f"this imputer has format version {version} and this release reads up to {VERSION}; upgrade it"
        )
    timing = attributes.pop("_timing")
    if "_engine" in attributes:
        schema = Schema.restore(attributes.pop("_schema"))
        stored = attributes.pop("_engine")
        if timing and version < 3:
            timing = timing | {"time": attributes["time"], "by": listed(attributes["by"])}
        settings = Settings(stored["model"], stored["device"], stored["seed"])
        try:
            resolve_device(settings.device)
        except InputError:
            warn(f"device {settings.device!r} is not here, so the imputer runs on the CPU; fit with device='auto'")
            settings = replace(settings, device="cpu")
        saved = SavedFit(**stored["saved"]) if stored.get("saved") else None
        timeline = Timeline(**stored["timeline"]) if "timeline" in stored else None
        keep_extremes, past_only = stored.get("real", ()), stored.get("past_only", False)
        filler = make_filler(schema.columns, stored["codes"], settings, keep_extremes, timeline, past_only, saved)
        rows = Censored(stored["codes"], stored.get("limits"), timeline)
        rows = replace(rows, codes=np.where(rows.cells, np.nan, rows.codes))
        censoring = Censoring(schema.columns, rows, settings.seed, keep_extremes, past_only)
        attributes["_answers"] = Answers(schema, filler, censoring, timing and Timing(**timing))
    return attributes
