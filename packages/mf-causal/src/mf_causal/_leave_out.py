"""The effect without each unit or cluster in turn."""

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import track

from ._analysis import Analysis
from ._influence import shared_error

MOST_REFITS = 100


def leave_one_out(analysis: Analysis) -> pd.DataFrame:
    """Refit the effect without each group. Of very many groups, only the most influential are refitted."""
    panel, fit, contrast = analysis.panel, analysis.fit, analysis.overall.contrast
    influence = shared_error(fit, contrast)[:-1]
    influence += np.bincount(panel.groups[contrast.rows], contrast.deviations, len(influence))
    groups = np.argsort(-np.abs(influence), kind="stable")[:MOST_REFITS]
    effects = np.full(len(groups), np.nan)
    for at, group in enumerate(track(groups, "leaving one out", len(groups))):
        rest = panel.of_units(np.flatnonzero(panel.groups != group))
        try:
            effects[at] = Analysis(rest, fit.scale_name, None, fit.settings).overall.att
        except InputError:
            continue  # without this group there is no effect to estimate
    columns = {
        "treated": np.isin(groups, panel.treated_groups),
        "att": effects,
        "change": effects - analysis.overall.att,
    }
    table = pd.DataFrame(columns, panel.group_labels[groups])
    return table.sort_values("change", key=abs, ascending=False, kind="stable")
