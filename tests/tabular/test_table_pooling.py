"""Pooling fitted models, against R's mice 3.19.0 and mitml 0.4.5.

The data are age group and cholesterol from `nhanes2` (Schafer, 1997), as `mice(nhanes2, m=5, seed=1)` imputes them.
"""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from mf_core import InputError
from mf_tabular import pool

AGE = [1, 2, 1, 3, 1, 3, 1, 1, 2, 2, 1, 2, 3, 2, 1, 1, 3, 2, 1, 3, 1, 1, 1, 3, 2]
CHOLESTEROL = """
187 187 187 204 113 184 118 187 238 186 187 184 206 204 187 218 284 199 218 199 204 229 131 229 186
206 187 187 204 113 184 118 187 238 187 118 186 206 204 238 238 284 199 218 204 238 229 131 218 186
238 187 187 204 113 184 118 187 238 238 131 131 206 204 187 113 284 199 218 284 131 229 131 218 186
131 187 187 206 113 184 118 187 238 187 187 187 206 204 238 187 284 199 218 184 113 229 131 218 186
187 187 187 199 113 184 118 187 238 187 131 187 206 204 187 238 284 199 218 187 187 229 131 229 186
"""
TABLES = [pd.DataFrame({"age": AGE, "chl": row}) for row in np.array(CHOLESTEROL.split(), float).reshape(5, -1)]


@pytest.fixture(scope="module")
def fits():
    return [smf.ols("chl ~ C(age)", table).fit() for table in TABLES]


def test_fitted_models_pool_as_in_mice(fits):
    expected = [
        [175.36666667, 14.23300397, 143.02990539, 207.70342794, 7.925563265e-07, 8.752247812, 0.4814913884],
        [22.63333333, 20.44418357, -21.01981571, 66.28648237, 2.860463731e-01, 14.700681811, 0.2708617849],
        [43.2, 24.01034927, -10.599225, 96.999225, 1.034224458e-01, 9.603603457, 0.4458231584],
    ]
    summary = pool(iter(fits)).summary()
    assert summary.index.equals(fits[0].params.index)
    np.testing.assert_allclose(summary, expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("count", "df", "expected"),
    [
        (5, None, [1.976639847, 2, 12.0182582, 0.1810678198]),
        (5, np.inf, [1.976639847, 2, 52.98949775, 0.1486174288]),
        (3, np.inf, [1.628985117, 2, 22.86003106, 0.2180839006]),
    ],
)
def test_a_joint_test_is_d1(fits, count, df, expected):
    pooled = pool(fits[:count], df=df)
    for terms in ("C(age)", [1, 2], ["C(age)[T.3]", "C(age)[T.2]"]):
        assert pooled.test(terms).tolist() == pytest.approx(expected, rel=1e-7)


def test_without_gaps_it_is_the_models_own_test(fits):
    assert pool([fits[0]] * 5).test("C(age)").statistic == pytest.approx(fits[0].fvalue)


def test_any_model_with_params_and_covariances_pools_by_name(fits):
    last = SimpleNamespace(params=fits[4].params[::-1], cov_params=lambda: fits[4].cov_params().iloc[::-1, ::-1])
    assert pool([*fits[:4], last]).test("C(age)").equals(pool(fits).test("C(age)"))
    plain = [SimpleNamespace(params=fit.params.to_numpy(), cov_params=fit.cov_params().to_numpy) for fit in fits]
    assert pool(plain).se.tolist() == pool(fits).se.tolist()


def test_mistakes_are_named(fits):
    mistakes = {
        "fitted models": lambda: pool([1.0, 2.0]),
        "at least two": lambda: pool(fits[:1]),
        "models 0 and 5 differ in 'C": lambda: pool([*fits, smf.ols("chl ~ 1", TABLES[0]).fit()]),
        "no coefficient 'sex'": lambda: pool(fits).test("sex"),
        "needs covariances": lambda: pool([1, 2], [1, 1]).test(0),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(InputError, match=message):
            mistake()


@pytest.fixture
def sites():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=120), "site": np.repeat(range(8), 15), "stage": list("abc") * 40})
    table["y"] = table.x + rng.normal(0, 4, 8)[table.site] + rng.normal(0, 3, 120)
    return table.assign(arm=table.site % 2, months=rng.exponential(size=120), died=table.index % 5 == 0)


def complete_freedom(df):
    """Barnard and Rubin's, when the imputations agree."""
    return df * (df + 1) / (df + 3)


def test_a_mixed_model_has_its_outcomes_units_and_between_within_freedom(sites):
    fit = smf.mixedlm("y ~ x + arm", sites, groups="site").fit()
    pooled = pool([fit] * 3)
    assert pooled.estimate["site Var"] == pytest.approx(fit.cov_re.iloc[0, 0])
    assert pooled.se[:3].tolist() == pytest.approx(fit.bse_fe.tolist())
    assert pooled.df[["arm", "x"]].tolist() == pytest.approx([complete_freedom(8 - 2), complete_freedom(120 - 8 - 1)])


def test_gee_counts_its_clusters(sites):
    assert pool([smf.gee("y ~ x", "site", sites).fit()] * 3).df["x"] == pytest.approx(complete_freedom(7))


def test_a_cox_model_has_names_and_counts_its_events(sites):
    pooled = pool([smf.phreg("months ~ x + C(stage)", sites, status=sites.died).fit()] * 3)
    assert pooled.df["x"] == pytest.approx(complete_freedom(24 - 3))
    assert pooled.test("C(stage)").df_num == 2


def test_a_multinomial_model_is_named_by_term_and_outcome(sites):
    fit = smf.mnlogit("choice ~ x + C(arm)", sites.assign(choice=[1, 5, 7] * 40)).fit(disp=0)
    pooled = pool([fit] * 3)
    assert (pooled.estimate["x[choice=7]"], pooled.se["x[choice=7]"]) == pytest.approx((fit.params[1].x, fit.bse[1].x))
    assert pooled.test("C(arm)").df_num == 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize(("fitter", "options"), [("CoxPH", {}), ("CoxPH", {"cluster_col": "site"}), ("WeibullAFT", {})])
def test_lifelines_fits(sites, fitter, options):
    lifelines = pytest.importorskip("lifelines", reason="it needs pandas 2; make test-floors has it")
    fit = getattr(lifelines, f"{fitter}Fitter")().fit(sites, "months", "died", formula="x + stage", **options)
    pooled = pool([fit] * 3)
    np.testing.assert_allclose(pooled.summary()[["estimate", "se"]], fit.summary[["coef", "se(coef)"]])
    assert pooled.test("stage").df_num == 2
    assert pooled.df.max() == pytest.approx(complete_freedom(24 - len(fit.params_)))
