"""Finding, from the scores themselves, the columns that are weighted means of others."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from math import comb, log
from typing import Any

import numpy as np
import pandas as pd

from mf_core.base import Floats, Indices, least_on_simplex

FALSE_FINDS = 0.05  # the most aggregates that chance may be expected to give on one board
COINCIDENCE = 0.1  # the least chance that one score matches by luck; scores on few questions take few values
MOST_MODELS = 200  # the most rows that a search reads
MOST_CANDIDATES = 128  # past this many columns, a column's members are sought only among those that share a rare word
FINEST = 5  # decimals; tools round a mean and its members separately


def find_aggregates(
    scores: pd.DataFrame, suspects: Collection[Any], fewest: int, words: Mapping[Any, set[str]] | None = None
) -> dict[Any, list[Any]]:
    """Map each of the `suspects` that is a weighted mean of `fewest` or more other columns to those columns.

    With few models some mean always fits, so a match counts only if it holds on more models than luck explains.
    `words` gives the words of each column, where they are not those of its name.
    """
    names, cells = scores.columns, scores.to_numpy(dtype=float)
    spelt = [words[name] if words else name_words(name) for name in names]
    usage = Counter(word for own in spelt for word in own)
    rare = {word for word, count in usage.items() if count <= MOST_CANDIDATES}
    found: dict[Any, list[Any]] = {}
    for name in suspects:
        column = names.get_loc(name)
        pool = ~names.isin([name, *found])
        if len(names) > MOST_CANDIDATES:
            pool &= np.array([bool(spelt[column] & rare & theirs) for theirs in spelt])
        # A mean is there only where its members are.
        rows = np.flatnonzero(~np.isnan(cells[:, column]))[:MOST_MODELS]
        others = np.flatnonzero(pool)[~np.isnan(cells[np.ix_(rows, pool)]).any(0)]
        if not len(rows) or not fewest <= len(others) <= MOST_CANDIDATES:
            continue
        whole, parts = cells[rows, column], cells[np.ix_(rows, others)]
        members = mean_of(whole, parts)
        if len(members) >= fewest and _is_no_luck(whole, parts[:, members], len(others), len(suspects)):
            found[name] = names[others[members]].tolist()
    return found


def mean_of(whole: Floats, parts: Floats) -> Indices:
    """Return the fewest columns of `parts` found whose weighted mean is `whole`, up to rounding; none if none is."""
    tolerance = _rounding(whole, parts)
    members = np.arange(parts.shape[1])
    weights = _weights(whole, parts, tolerance)
    if weights is None:
        return members[:0]
    # Rounding gives other columns a little weight, so the lightest are dropped for as long as the rest still fit.
    members = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    while len(members) > 1 and _weights(whole, parts[:, members[:-1]], tolerance) is not None:
        members = members[:-1]
    return np.sort(members)


def name_words(name: Any) -> set[str]:
    """Return the words of a name such as "mgsm_latin" or "CQADupstackRetrieval"."""
    return {word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", str(name))}


def _weights(whole: Floats, parts: Floats, tolerance: float) -> Floats | None:
    """Return weights that sum to one and give `whole` within the tolerance, or None if there are none."""
    gaps = (parts - whole[:, None]) / tolerance
    try:
        weights = least_on_simplex(gaps)
    except RuntimeError:  # it did not converge
        return None
    return weights if np.abs(gaps @ weights).max() <= 1 else None


def _rounding(whole: Floats, parts: Floats) -> float:
    """Return how far rounding can set a mean from its members: a unit in the last decimal that the scores show."""
    cells = np.r_[whole, parts.ravel()]
    shown = (n for n in range(FINEST) if any(np.abs(own - own.round(n)).max() < 1e-9 for own in (whole, cells)))
    return 10.0 ** -next(shown, FINEST)


def _is_no_luck(whole: Floats, members: Floats, candidates: int, searches: int) -> bool:
    """Tell whether a match is too good for luck. Each free weight can be spent on matching one model."""
    count = members.shape[1]
    spare = len(np.unique(whole)) - (count - 1)
    chance = COINCIDENCE
    if count > 1:  # members that lie close together match whatever lies among them
        spread = np.median((members - whole[:, None]).std(0))
        chance = float(np.clip(2 * _rounding(whole, members) / max(spread, 1e-12), COINCIDENCE, 1))
    elif np.abs(members[:, 0] - whole).max() > 10.0**-FINEST:  # a copy is exact
        return False
    return log(searches * comb(candidates, count)) + spare * log(chance) < log(FALSE_FINDS)
