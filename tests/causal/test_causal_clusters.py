"""Clusters, weights, traits and cooldowns."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from mf_causal import estimate_att
from mf_core import InputError

estimate = partial(estimate_att, model="draft")


def people(seed, clusters=24, size=40, treated=12):
    rng = np.random.default_rng(seed)
    cluster = np.arange(clusters * size) // size
    outcomes = rng.normal(size=(len(cluster), 1)) + rng.normal(size=(len(cluster), 5))
    outcomes += rng.normal(0, 0.4, (clusters, 5))[cluster]
    return outcomes, np.outer(cluster < treated, np.arange(5) >= 3), cluster


def test_a_clustered_panel_gives_the_t_test_on_the_clusters_changes():
    outcomes, treated, cluster = people(0)
    changes = (outcomes[:, 3:].mean(1) - outcomes[:, :3].mean(1)).reshape(2, 12, 40).mean(2)
    effect, error = changes[0].mean() - changes[1].mean(), (changes.var(1, ddof=1).sum() / 12) ** 0.5
    result = estimate(outcomes, treated, cluster=cluster)
    assert result.att == pytest.approx(effect, abs=0.2 * error)
    assert result.se == pytest.approx(error, rel=0.15)
    assert estimate(outcomes, treated).se < 0.6 * error
    assert "jackknife over 24 clusters" in result.summary()
    table = result.compare()
    assert tuple(table.loc["did", ["att", "se"]]) == pytest.approx((effect, error), rel=0.05)
    assert table["se"].between(0.7 * error, 2 * error).all()


@pytest.mark.parametrize("count", [1, 3])
def test_a_few_treated_clusters_are_judged_by_placebo_clusters(count):
    draws = [people(seed, 21, 410 // count + 1, count) for seed in range(12)]
    results = [estimate(outcomes, treated, cluster=cluster) for outcomes, treated, cluster in draws]
    truth = ((0.4**2 + count / 410) * (1 / 2 + 1 / 3) * (1 / count + 1 / (21 - count))) ** 0.5
    assert {result.inference for result in results} == {"placebo"}
    assert np.mean([result.se for result in results]) == pytest.approx(truth, rel=0.2)


def test_weights_set_the_average_and_the_baseline_is_weighted_least_squares(make):
    outcomes, treated = make(starts=(5, 7, 7))
    outcomes[:3] += treated[:3] * [[10], [0], [0]]
    outcomes[5, 2] = np.nan
    weights = np.arange(12.0, 0, -1) ** 2
    result = estimate(outcomes, treated, weights=weights)
    cells = (weights[:, None] * treated)[treated]
    assert result.att == pytest.approx(np.average(result.effects[treated], weights=cells))
    assert result.att == pytest.approx(10 * 5 * 144 / cells.sum(), abs=1)
    rows, columns = np.nonzero(~treated & ~np.isnan(outcomes))
    root = weights[rows, None] ** 0.5
    terms = np.linalg.lstsq(root * np.c_[np.eye(12)[rows], np.eye(10)[columns]], root[:, 0] * outcomes[rows, columns])[
        0
    ]
    expected = np.average((outcomes - terms[:12, None] - terms[12:])[treated], weights=cells)
    assert result.compare().loc["did", "att"] == pytest.approx(expected)


def test_a_series_is_matched_by_label_and_an_array_by_position(make):
    outcomes, treated = make(16, starts=(6, 7, 8))
    panel = pd.DataFrame(outcomes, [f"s{n}" for n in range(16)])
    given = pd.DataFrame({"weights": np.arange(1.0, 17), "cluster": [f"c{n // 2}" for n in range(16)]}, panel.index)
    by_position = estimate(panel, treated, **{name: column.to_numpy() for name, column in given.items()})
    assert estimate(panel, treated, **dict(given[::-1].items())).ci == by_position.ci
    assert by_position.control_weights().index.isin(given["cluster"]).all()
    with pytest.raises(InputError, match="by label, and its index lacks 's0'"):
        estimate(panel, treated, weights=given["weights"].reset_index(drop=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": np.arange(12)}, "weight of unit 0 is 0"),
        ({"weights": ["heavy"] * 12}, "is 'heavy'"),
        ({"weights": np.ones((12, 10))}, "one value for each of the 12 units"),
        ({"cluster": [None, *range(11)]}, "unit 0 has no cluster"),
        ({"cluster": np.arange(12) // 4, "inference": "placebo"}, "5 never-treated clusters here, and the panel has 2"),
        ({"cooldown": -1}, "cooldown must be"),
        ({"covariates": {"chosen": np.arange(12) == 0}}, "'chosen' is constant in time, and adds nothing"),
    ],
)
def test_mistakes_are_named(make, options, message):
    with pytest.raises(InputError, match=message):
        estimate(*make(), **options)


def test_a_trait_that_sets_the_trend_is_adjusted_for_beside_a_price():
    rng = np.random.default_rng(0)
    treated = np.outer(np.arange(80) < 25, np.arange(4) >= 2)
    trait = rng.normal(treated[:, -1])
    trend = np.outer(trait, np.arange(4) >= 2)
    price = trend + rng.normal(size=treated.shape)
    outcomes = 2 * trend - price + treated + rng.normal(0, 0.2, treated.shape)
    result = estimate(outcomes, treated, covariates={"trait": trait, "price": price})
    assert result.ci[0] < 1 < result.ci[1] < 1.3
    assert result.coefficients == {"price": pytest.approx(-1, abs=0.05)}
    assert result.compare().loc["did", "att"] == pytest.approx(1, abs=0.15)
    assert estimate(outcomes, treated, covariates={"price": price}).att > 1.5


def test_doubt_about_a_slope_widens_the_interval(make):
    outcomes, treated = make(20, starts=(7, 7, 7))
    price = np.random.default_rng(0).normal(size=outcomes.shape)
    near, far = (estimate(outcomes, treated, covariates={"price": price + rise * treated}) for rise in (0, 100))
    assert far.se > 5 * near.se
    assert far.ci[0] < 0 < far.ci[1]


def test_a_cooldown_is_neither_treated_nor_a_control(make):
    outcomes, treated = make(periods=14, starts=())
    treated[:2, 6:8] = True
    lingering = outcomes.copy()
    lingering[:2, 8:11] += 50
    plain, result = (estimate(each, treated, cooldown=3) for each in (outcomes, lingering))
    assert (result.ci, result.by_period().index.tolist()) == (plain.ci, [6, 7])
    assert result.compare()["att"].abs().max() < 2
    assert "3 periods; 6 cells left out" in result.summary()
