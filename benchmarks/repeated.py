"""Whether pooled analyses hold for repeated visits, for clusters and for values under a limit of detection.

    python benchmarks/repeated.py [DESIGN ...] [--simulations 40] [--draws 5] [--model compact]

Every table is synthetic. Each estimate is set against the truth, and against the same analysis of the table with no
gaps, which takes much of the simulations' own noise out of the comparison. Needs statsmodels.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from numpy.random import Generator
from scipy.special import expit

from mf_tabular import MatrixFormerImputer, pool

Analysis = Callable[[pd.DataFrame], tuple[float, float]]  # gives an estimate and its variance


@dataclass(frozen=True)
class Study:
    whole: pd.DataFrame
    given: pd.DataFrame
    options: dict[str, Any]
    analyses: dict[str, Analysis]


def slope(formula: str, term: str, rows: Callable[[pd.DataFrame], pd.DataFrame] = lambda table: table) -> Analysis:
    def analyse(table: pd.DataFrame) -> tuple[float, float]:
        fit = smf.ols(formula, rows(table)).fit()
        return fit.params[term], fit.bse[term] ** 2

    return analyse


def trial(design: str, rng: Generator) -> Study:
    """Patients who do badly drop out more often, and about half are gone by the last of five visits."""
    patients = 60 if design == "small trial" else 200
    arm, age = np.arange(patients)[:, None] % 2, rng.normal(size=(patients, 1))
    day = np.array([0, 14, 45, 90, 180]) + rng.integers(-6, 7, (patients, 5)) * (design == "uneven visits")
    course = np.sqrt(day.clip(0) / 180) * (rng.normal(0, 1, (patients, 1)) - 2 * arm + 0.5 * age)
    y = rng.normal(size=(patients, 1)) + course + rng.normal(0, 0.6, day.shape)
    y = (y > -0.5) * 1.0 if design == "binary outcome" else y
    risk = 1.5 * y - 0.9 if design == "binary outcome" else 0.6 * y
    leaves = np.pad(rng.random((patients, 4)) < expit(risk[:, :-1] - 1.5), ((0, 0), (1, 0)))
    gone = np.maximum.accumulate(leaves, 1).ravel()
    columns = {"id": np.arange(patients)[:, None], "day": day, "arm": arm, "age": age, "y": y}
    whole = pd.DataFrame({name: np.broadcast_to(cells, y.shape).ravel() for name, cells in columns.items()})
    given = whole.assign(y=whole.y.mask(gone))
    if design == "baseline gaps":  # a fifth of the ages, and of the first visits of those who came to the second
        missed = (rng.random(y.shape) < [0.2, 0, 0, 0, 0]) & ~leaves[:, [1]]
        given = given.assign(y=given.y.mask(missed.ravel()), age=given.age.mask((rng.random(patients) < 0.2).repeat(5)))

    def last(table: pd.DataFrame) -> pd.DataFrame:
        return table[4::5].assign(first=table.y[::5].to_numpy())

    analyses = {term: slope("y ~ arm + age + first", term, last) for term in ("arm", "age", "first")}
    return Study(whole, given, {"time": "day", "by": "id"}, analyses)


def schools(design: str, rng: Generator) -> Study:
    """Half of a predictor is missing. Its slope is 0.5 within schools and about 1.3 between them."""
    school = np.repeat(range(50), 10)
    level = 0.7 * rng.normal(size=50)
    x = level[school] + rng.normal(size=500)
    y = 0.5 * x + (level + 0.5 * rng.normal(size=50))[school] + rng.normal(size=500)
    whole = pd.DataFrame({"school": school, "x": x, "y": y})

    def correlation(table: pd.DataFrame) -> tuple[float, float]:
        """Return the intraclass correlation of x by the analysis of variance, with Fisher's variance."""
        groups = table.groupby("school").x
        between, within = 10 * groups.mean().var(), groups.var().mean()
        share = (between - within) / (between + 9 * within)
        return share, 2 * (1 - share) ** 2 * (1 + 9 * share) ** 2 / (10 * 9 * 49)

    analyses = {
        "within": slope("y ~ x + C(school)", "x"),
        "between": slope("y ~ x", "x", lambda table: table.groupby("school").mean()),
        "intraclass": correlation,
    }
    return Study(whole, whole.assign(x=whole.x.mask(rng.random(500) < expit(0.5 * y))), {"by": "school"}, analyses)


def assay(design: str, rng: Generator) -> Study:
    """Two fifths of a lognormal concentration lie under its limit of detection."""
    z, own, noise = rng.normal(size=(3, 300))
    x = 0.4 * z + 0.84**0.5 * own
    whole = pd.DataFrame({"crp": np.exp(x), "z": z, "y": 0.5 * x + 0.5 * z + noise})
    analyses = {"slope": slope("y ~ np.log(crp) + z", "np.log(crp)"), "on z": slope("np.log(crp) ~ z", "z")}
    return Study(whole, whole.assign(crp=whole.crp.mask(whole.crp < 0.78)), {"bounds": {"crp": (0, 0.78)}}, analyses)


TRIALS = "trial", "uneven visits", "binary outcome", "baseline gaps", "small trial"
DESIGNS = {**dict.fromkeys(TRIALS, trial), "schools": schools, "assay": assay}


def run(design: str, model: str, simulations: int, draws: int) -> pd.DataFrame:
    studies = (
        DESIGNS[design](design, np.random.default_rng([seed, *design.encode()])) for seed in range(100 + simulations)
    )
    studies = list(studies)
    # The truth is the mean estimate of 100 further tables with no gaps.
    truth = {
        name: np.mean([own(s.whole)[0] for s in studies[simulations:]]) for name, own in studies[0].analyses.items()
    }
    rows = []
    for seed, study in enumerate(studies[:simulations]):
        start = time.process_time()
        drawn = (
            MatrixFormerImputer(model, random_state=seed, **study.options).fit(study.given).sample(study.given, draws)
        )
        seconds = time.process_time() - start
        for name, analyse in study.analyses.items():
            pooled = pool(*map(list, zip(*map(analyse, drawn), strict=True)))
            share = 1 + (pooled.estimate - analyse(study.whole)[0]) / truth[name]
            rows.append((name, share, pooled.ci[0] <= truth[name] <= pooled.ci[1], seconds))
    groups = pd.DataFrame(rows, columns=["term", "share of the truth", "coverage", "CPU seconds"]).groupby(
        "term", sort=False
    )
    return groups.mean().assign(**{"the share's standard error": groups["share of the truth"].sem()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("designs", nargs="*", default=list(DESIGNS), help=", ".join(DESIGNS))
    parser.add_argument("--simulations", type=int, default=40)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--model", default="compact")
    arguments = parser.parse_args()
    for design in arguments.designs:
        result = run(design, arguments.model, arguments.simulations, arguments.draws)
        print(design, result.round(3).to_string(), sep="\n", end="\n\n", flush=True)
