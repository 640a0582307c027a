"""Whether pooled analyses hold for repeated visits, for clusters and for values under a limit of detection.

    python benchmarks/repeated.py [DESIGN ...] [--simulations 40] [--draws 5] [--methods compact draft peer]

Every table is synthetic. Each estimate is set against the truth, and against the same analysis of the table with no
gaps, which takes much of the simulations' own noise out of the comparison. The peer is Bayesian linear draws
on the table in wide form, or the limit over √2 under a limit of detection. Needs statsmodels.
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
from pooling import chained
from scipy.special import expit

from mf_tabular import MatrixFormerImputer, pool

FURTHER = 100  # tables with no gaps, whose mean estimate stands for the truth
Analysis = Callable[[pd.DataFrame], tuple[float, float]]  # gives an estimate and its variance


@dataclass(frozen=True)
class Study:
    whole: pd.DataFrame
    given: pd.DataFrame
    options: dict[str, Any]
    analyses: dict[str, Analysis]
    peer: Callable[[Generator], pd.DataFrame]  # gives one completed table


def slope(formula: str, term: str, rows: Callable[[pd.DataFrame], pd.DataFrame] = lambda table: table) -> Analysis:
    def analyse(table: pd.DataFrame) -> tuple[float, float]:
        fit = smf.ols(formula, rows(table)).fit()
        return fit.params[term], fit.bse[term] ** 2

    return analyse


def trial(design: str, rng: Generator) -> Study:
    """Patients who do badly drop out more often, and about half are gone by the last of five visits."""
    patients = 200
    arm, age = np.arange(patients)[:, None] % 2, rng.normal(size=(patients, 1))
    day = np.tile([0, 14, 45, 90, 180], (patients, 1))
    course = np.sqrt(day / 180) * (rng.normal(0, 1, (patients, 1)) - 2 * arm + 0.5 * age)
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
    wide = pd.DataFrame(np.column_stack([given[["arm", "age"]][::5], given.y.to_numpy().reshape(y.shape)]))

    def peer(rng: Generator) -> pd.DataFrame:
        cells = chained(wide, False, rng).to_numpy()
        return given.assign(age=cells[:, 1].repeat(5), y=cells[:, 2:].ravel())

    return Study(whole, given, {"time": "day", "by": "id"}, analyses, peer)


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
    given = whole.assign(x=whole.x.mask(rng.random(500) < expit(0.5 * y)))
    wide = given[["x", "y"]].assign(level=given.groupby("school").y.transform("mean"))
    return Study(whole, given, {"by": "school"}, analyses, lambda rng: given.assign(x=chained(wide, False, rng).x))


def assay(design: str, rng: Generator) -> Study:
    """Two fifths of a lognormal concentration lie under its limit of detection."""
    z, own, noise = rng.normal(size=(3, 300))
    x = 0.4 * z + 0.84**0.5 * own
    whole = pd.DataFrame({"crp": np.exp(x), "z": z, "y": 0.5 * x + 0.5 * z + noise})
    analyses = {"slope": slope("y ~ np.log(crp) + z", "np.log(crp)"), "on z": slope("np.log(crp) ~ z", "z")}
    given = whole.assign(crp=whole.crp.mask(whole.crp < 0.78))
    return Study(whole, given, {"bounds": {"crp": (0, 0.78)}}, analyses, lambda _: given.fillna(0.78 / 2**0.5))


TRIALS = "trial", "binary outcome", "baseline gaps"
DESIGNS = {**dict.fromkeys(TRIALS, trial), "schools": schools, "assay": assay}


def completed(method: str, study: Study, draws: int, seed: int) -> list[pd.DataFrame]:
    if method == "peer":
        return [study.peer(rng) for rng in np.random.default_rng(seed).spawn(draws)]
    return MatrixFormerImputer(method, random_state=seed, **study.options).fit(study.given).sample(study.given, draws)


def run(design: str, methods: list[str], simulations: int, draws: int) -> pd.DataFrame:
    rngs = (np.random.default_rng([seed, *design.encode()]) for seed in range(simulations + FURTHER))
    studies = [DESIGNS[design](design, rng) for rng in rngs]
    analyses = studies[0].analyses
    truth = {name: np.mean([own(s.whole)[0] for s in studies[simulations:]]) for name, own in analyses.items()}
    rows = []
    for seed, study in enumerate(studies[:simulations]):
        for method in methods:
            start = time.process_time()
            drawn = completed(method, study, draws, seed)
            seconds = time.process_time() - start
            for name, analyse in analyses.items():
                pooled = pool(*map(list, zip(*map(analyse, drawn), strict=True)))
                share = 1 + (pooled.estimate - analyse(study.whole)[0]) / truth[name]
                rows.append((name, method, share, pooled.ci[0] <= truth[name] <= pooled.ci[1], seconds))
    table = pd.DataFrame(rows, columns=["term", "method", "share of the truth", "coverage", "CPU seconds"])
    groups = table.groupby(["term", "method"])
    return groups.mean().assign(**{"the share's standard error": groups["share of the truth"].sem()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("designs", nargs="*", default=list(DESIGNS), help=", ".join(DESIGNS))
    parser.add_argument("--simulations", type=int, default=40)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--methods", nargs="+", default=["compact", "draft", "peer"])
    arguments = parser.parse_args()
    for design in arguments.designs:
        result = run(design, arguments.methods, arguments.simulations, arguments.draws)
        print(design, result.round(3).to_string(), sep="\n", end="\n\n", flush=True)
