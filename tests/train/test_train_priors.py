"""The priors against the distributions that the paper states. Every draw is seeded."""

from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from numpy.random import default_rng
from scipy import stats

from mf_train import recipes
from mf_train._general import prior as general
from mf_train._paper import prior as paper
from mf_train._paper.prior import Mixture, PaperEpisode, Size
from mf_train._priors import matrices, missingness

SPECTRAL = {
    "low rank": (16, 0.2, 2.0),
    "slow tail": (160, 0.0, 0.5),
    "steep tail": (160, 1.0, 2.5),
}
MECHANISMS = pytest.mark.parametrize("mechanism", missingness.MIXED, ids=lambda mechanism: mechanism.__name__)


@pytest.fixture
def rng():
    return default_rng(0)


def papers_singular_values(rng, k, alpha):
    """Equation 9 and Table 5, one coefficient at a time."""
    ranges = [(1, 5), (0, 3), (1, 30), (1, 3), (1, 20), (0.2, 1), (0, 1), (1, 4)]
    s_max, omega, h, p, big_h, tau, lam, q = (rng.uniform(*ends) for ends in ranges)
    g = []
    for t in range(k):
        w = (1 - np.exp(-omega)) * np.exp(-t / big_h)
        g.append((w * np.exp(-((t / h) ** p)) + (1 - w) * tau * (1 + t) ** -alpha) * np.exp(-lam * (t / (k - 1)) ** q))
    return s_max * np.array(g) / g[0]


def test_the_spectrum_is_equation_9():
    np.testing.assert_allclose(
        matrices.spectrum(default_rng(3), 30, 0.7), papers_singular_values(default_rng(3), 30, 0.7)
    )


@pytest.mark.parametrize("name", SPECTRAL)
def test_a_spectral_family_has_the_papers_ranks_and_singular_values(rng, name):
    largest, *exponents = SPECTRAL[name]
    spectra = [
        np.linalg.svd(matrices.spectral(rng, 30, 20, paper.FAMILIES[name]), compute_uv=False) for _ in range(300)
    ]
    spectra, limit = [values[values > 1e-10] for values in spectra], min(largest, 20)
    ranks = Counter(map(len, spectra))
    assert sorted(ranks) == list(range(2, limit + 1))
    assert stats.chisquare(list(ranks.values())).pvalue > 1e-3
    expected = [papers_singular_values(rng, len(values), rng.uniform(*exponents)) for values in spectra]
    for summary in (np.max, lambda values: values.min() / values.max()):
        assert stats.ks_2samp(list(map(summary, spectra)), list(map(summary, expected))).pvalue > 1e-3


def test_each_geometry_is_orthonormal_and_has_its_own_character(rng):
    bases = {name: [matrices.singular_vectors(rng, 200, 4, name) for _ in range(60)] for name in matrices.GEOMETRIES}
    for basis in np.concatenate(list(bases.values())):
        np.testing.assert_allclose(basis.T @ basis, np.eye(4), atol=1e-10)
    assert stats.kstest(np.ravel(bases["gaussian"]) * 200**0.5, "norm").pvalue > 1e-3
    leverage = {name: np.median((np.square(drawn).sum(2)).max(1)) for name, drawn in bases.items()}
    assert leverage["coherent"] > 4 * leverage["gaussian"]
    first = {name: np.array(drawn)[..., 0] * 200**0.5 for name, drawn in bases.items()}
    assert (first["offset"].mean(), first["offset"].std()) == pytest.approx((1, 0.05), abs=0.005)
    # A cosine is bounded, so its largest entry is far below a normal sample's.
    assert np.median(abs(first["smooth"]).max(1)) < 1.7 < 2.5 < np.median(abs(first["gaussian"]).max(1))


def test_latent_vectors_mix_five_laws_equally(rng):
    vectors = matrices.latent_vectors(rng, 20_000, 11)
    slab = (vectors == 0).any(1)
    dirichlet = (abs(vectors.sum(1)) < 1e-12) & ~slab
    assert (slab.mean(), dirichlet.mean()) == pytest.approx((0.2, 0.2), abs=0.01)
    assert ((vectors[slab] == 0).mean(), vectors[slab].var()) == pytest.approx((0.5, 4.5), rel=0.03)
    assert stats.kstest(vectors[dirichlet, 0] + 1 / 11, stats.beta(1, 10).cdf).pvalue > 1e-3

    def others(x):
        return (stats.norm.cdf(x) + stats.laplace.cdf(x) + np.mean([stats.t.cdf(x, n) for n in range(2, 11)], 0)) / 3

    assert stats.kstest(vectors[~slab & ~dirichlet, 0], others).pvalue > 1e-3


def test_latent_factor_ranks_run_from_1_to_11(rng):
    ranks = Counter(np.linalg.matrix_rank(matrices.latent_factor(rng, 30, 25)) for _ in range(300))
    assert sorted(ranks) == list(range(1, 12))
    assert stats.chisquare(list(ranks.values())).pvalue > 1e-3


@MECHANISMS
@pytest.mark.parametrize("rate", [0.05, 0.4, 0.75])
def test_a_mechanism_hides_its_nominal_share(rng, mechanism, rate):
    shares = [mechanism(rng, rng.standard_normal((200, 30)), rate).mean() for _ in range(10)]
    assert np.mean(shares) == pytest.approx(rate, abs=0.015)


@MECHANISMS
def test_only_mcar_ignores_the_values(mechanism):
    first, second = (mechanism(default_rng(1), default_rng(seed).normal(size=(100, 12)), 0.4) for seed in (2, 3))
    assert np.array_equal(first, second) == (mechanism is missingness.mcar)


@MECHANISMS
def test_only_the_mnar_mechanisms_read_what_they_hide(rng, mechanism):
    values, changed = rng.standard_normal((100, 12)), False
    for seed in range(5):
        hidden = mechanism(default_rng(seed), values, 0.4)
        changed |= (mechanism(default_rng(seed), np.where(hidden, -values, values), 0.4) != hidden).any()
    assert changed == (mechanism.__name__ in ("mnar", "censoring", "cluster"))


def test_structured_gaps_have_their_shapes(rng):
    values = rng.standard_normal((300, 20))
    for column, hidden in zip(values.T, missingness.censoring(rng, values, 0.3).T, strict=True):
        assert column[hidden].max() < column[~hidden].min() or column[hidden].min() > column[~hidden].max()
    assert len(np.unique(missingness.two_phase(rng, values, 0.3), axis=0)) == 2
    skipped = missingness.skip_logic(rng, values, 0.3)
    gates = values[:, ~skipped.any(0)].T
    for hidden in skipped.T[skipped.any(0)]:
        assert any(g[hidden].max() < g[~hidden].min() or g[hidden].min() > g[~hidden].max() for g in gates)
    assert abs(np.corrcoef(missingness.cluster(rng, values, 0.4).T))[np.triu_indices(20, 1)].mean() > 0.1


def test_the_mixed_mechanism_has_the_stated_probabilities_and_rates(rng):
    drawn = Counter(missingness.choose_mechanism(rng, missingness.MIXED).__name__ for _ in range(4000))
    stated = {"mcar": 30, "mar": 20, "mnar": 20, "censoring": 10, "two_phase": 10, "skip_logic": 5, "cluster": 5}
    assert stats.chisquare([drawn[name] for name in stated], [40 * share for share in stated.values()]).pvalue > 1e-3
    rates = np.array([missingness.mixed_rate(rng) for _ in range(4000)])
    assert (rates == 0.4).mean() == pytest.approx(0.25, abs=0.02)
    assert stats.kstest(rates[rates != 0.4], stats.beta(2, 2, 0.05, 0.7).cdf).pvalue > 1e-3


def test_thinning_keeps_a_log_uniform_share_of_some_rows(rng):
    picked, kept = [], []
    for _ in range(60):
        hidden, scored = missingness.thin_rows(rng, np.zeros((100, 1000), bool))
        np.testing.assert_array_equal(scored, hidden)
        picked.append(hidden.any(1).mean())
        kept.extend((~hidden[hidden.any(1)]).mean(1))
    assert stats.kstest(picked, stats.uniform(0.1, 0.3).cdf).pvalue > 1e-3
    assert stats.kstest(np.add(kept, 0.0005), stats.loguniform(0.01, 0.6).cdf).pvalue > 1e-3


def test_three_episodes_in_four_score_only_their_thinned_rows_or_columns(rng):
    kinds, noises = Counter(), []
    for _ in range(400):
        episode = paper.episode(rng, (30, 24), matrices.LOW_RANK, False, paper.SPARSE_CHANCE)
        rows, columns = episode.scored.any(1, keepdims=True), episode.scored.any(0)
        np.testing.assert_array_equal(episode.scored, episode.hidden & rows & columns)
        kinds["rows" if rows.mean() <= 0.42 else "columns" if columns.mean() <= 0.42 else "whole"] += 1
        assert episode.sparse == (min(rows.mean(), columns.mean()) <= 0.42)
        noises.append((episode.noisy - episode.clean).std())
    assert stats.chisquare([kinds["rows"], kinds["columns"], kinds["whole"]], [150, 150, 100]).pvalue > 1e-3
    assert stats.kstest(noises, stats.uniform(0, 1e-3).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("sparse", "variances", "scored"),
    # The centred sums of squares are 8, 0 and 2, on 2, 0 and 1 degrees of freedom: pooled, 10 / 3.
    [(False, [8 / 3, 1, 1], [1, 0, 2]), (True, [(8 + 10 / 3) / 4, 10 / 3 / 2, (2 + 10 / 3) / 3], [1, 3, 2])],
)
def test_input_and_target_share_each_columns_affine_map(sparse, variances, scored):
    noisy = np.array([[1.0, 7, 2], [3, 8, 4], [5, 9, 6], [9, 6, 0]])
    hidden = np.array([[0, 0, 0], [0, 1, 0], [0, 1, 1], [1, 1, 1]], bool)
    shown, target, kept = PaperEpisode(noisy + 0.5, noisy, hidden, hidden, sparse).standardised()
    np.testing.assert_allclose(shown, np.where(hidden, np.nan, (noisy - [3, 7, 3]) / np.sqrt(variances)))
    np.testing.assert_allclose(target, (noisy + 0.5 - [3, 7, 3]) / np.sqrt(variances))
    assert kept.sum(0).tolist() == scored


@pytest.fixture
def drawn(monkeypatch, rng):
    """The shape, family and masking of many draws from a prior, without making the matrices."""
    monkeypatch.setattr(paper, "gather", lambda draw, *_: draw())
    monkeypatch.setattr(paper, "episode", lambda _, shape, family, mixed, *rest, **__: (shape, family, mixed))
    return lambda prior: [prior(rng) for _ in range(3000)]


def extent(draws):
    shapes = np.array([shape for shape, *_ in draws])
    return [*zip(shapes.min(0), shapes.max(0), strict=True)]


def test_the_main_phase_has_eight_equal_components_at_the_stated_sizes(drawn):
    base, first, second, main, _ = (drawn(recipe.prior) for recipe in recipes("paper"))
    assert {draw[1:] for draw in base} == {(None, False)}
    components = Counter(draw[1:] for draw in main)
    assert len(components) == len({draw[1:] for draw in first}) == 8
    assert stats.chisquare(list(components.values())).pvalue > 1e-3
    assert extent(draw for draw in main if draw[1]) == [(80, 320), (35, 100)]
    assert extent(draw for draw in main if not draw[1]) == extent(base) == [(10, 50), (5, 50)]
    assert {family.tail_exponents for _, family, _ in second if family} == {(0, 2.5)}


@pytest.mark.parametrize(
    ("update", "rows", "columns"),
    [
        *((update, (256, 512), (128, 256)) for update in (1, 500)),
        *((update, (512, 1024), (256, 512)) for update in (501, 1500)),
        *((update, (768, 1536), (384, 768)) for update in (1501, 3000)),
        *((update, (1024, 2000), (512, 1000)) for update in (3001, 5000)),
    ],
)
def test_size_extension_grows_in_the_stated_stages(drawn, update, rows, columns):
    draws = drawn(recipes("paper")[-1].prior_at(update - 1))
    spectral = [draw for draw in draws if draw[1]]
    large = [draw for draw in spectral if draw[0][1] > 100]
    assert len(large) / len(spectral) == pytest.approx(0.8, abs=0.03)
    np.testing.assert_allclose(extent(large), [rows, columns], atol=4)
    assert extent(draw for draw in draws if not draw[1]) == [(10, 50), (5, 50)]


@given(seed=st.integers(0, 2**32))
@pytest.mark.parametrize(
    "prior", [Mixture().draw, partial(paper.base, size=Size((10, 12), (5, 6))), partial(paper.ratings, family="tiny")]
)
def test_a_batch_is_seeded_and_finite_and_hides_what_it_scores(prior, seed):
    batch, again = prior(default_rng(seed)), prior(default_rng(seed))
    torch.testing.assert_close(vars(batch), vars(again), atol=0, rtol=0, equal_nan=True)
    assert batch.values[batch.scored].isnan().all()
    assert batch.target.isfinite().all()
    assert not batch.values.isinf().any()
    assert batch.episode.unique().tolist() == list(range(len(batch.values)))


@pytest.mark.parametrize("family", general.FAMILIES)
def test_the_compact_priors_are_seeded_and_usable(family):
    first, again, other = (general.draw_family(default_rng(seed), family) for seed in (0, 0, 1))
    for episode, twin in zip(first, again, strict=True):
        np.testing.assert_equal(vars(episode), vars(twin))
        assert np.isfinite(episode.values).all()
        assert episode.scored.any()
        assert episode.hidden[episode.scored].all()
        assert (~episode.hidden[: episode.context_rows]).any(0).all()
    assert not np.array_equal(first[0].values, other[0].values)


def median_over(family, measure):
    episodes = (episode for seed in range(32) for episode in general.draw_family(default_rng(seed), family))
    return np.median([measure(episode) for episode in episodes])


@pytest.mark.parametrize("kind", ["table", "panel"])
def test_the_tied_families_repeat_their_values(kind):
    def distinct(episode):
        return np.median([len(np.unique(column)) for column in episode.values.T]) / len(episode.values)

    assert median_over(f"tied {kind}", distinct) < 0.2 < 0.8 < median_over(kind, distinct)


@pytest.mark.parametrize("family", ["unequal table", "unequal panel"])
def test_the_unequal_families_have_rows_many_times_the_size_of_others(family):
    assert median_over(family, lambda episode: np.median(episode.values.max(0) / episode.values.min(0))) > 30


def test_a_long_label_is_one_of_many_indicators_and_is_hidden_whole(rng):
    for _ in range(10):
        for episode in general.draw_family(rng, "labelled table"):
            label = episode.groups == 0
            assert 10 <= label.sum() <= 33
            assert (episode.values[:, label].sum(1) == 1).all()
            assert (episode.hidden[:, label] == episode.hidden[:, [0]]).all()


def test_the_new_models_of_a_frontier_pass_the_old_ones():
    def share_past(episode):
        old, new = np.split(stats.zscore(episode.values).mean(1), [-(len(episode.values) // 4)])
        return np.mean(new > old.max())

    assert median_over("frontier", share_past) > 0.3 > 0.1 > median_over("leaderboard", share_past)


def test_every_family_of_the_compact_prior_is_validated():
    assert list(recipes("compact")[0].validation) == list(general.FAMILIES)


def test_the_compact_prior_draws_on_all_of_the_papers_families(monkeypatch, rng):
    seen, spectral, latent = set(), matrices.spectral, matrices.latent_factor
    monkeypatch.setattr(matrices, "spectral", lambda *args: seen.add(args[-1]) or spectral(*args))
    monkeypatch.setattr(matrices, "latent_factor", lambda *args: seen.add(None) or latent(*args))
    for _ in range(10):
        general.draw_family(rng, "matrix")
    assert seen == set(paper.FAMILIES.values())
    assert set(general._MECHANISMS) >= set(missingness.MIXED)


@pytest.mark.parametrize("seed", range(4))
def test_blocks_repeat_rows_of_gaps_and_centrality_follows_the_distance_from_the_median(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(2000, 12))
    hidden = missingness.blocks(rng, values, 0.4)
    assert hidden.mean() == pytest.approx(0.4, abs=0.06)
    assert (hidden[1:] == hidden[:-1]).all(1).mean() > 0.25
    assert abs(np.corrcoef(missingness.centrality(rng, values, 0.4).ravel(), np.abs(values).ravel())[0, 1]) > 0.2
    assert abs(np.corrcoef(missingness.propensity(rng, values, 0.4).ravel(), values.ravel())[0, 1]) < 0.03
