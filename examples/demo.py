"""Hide cells of a real table, fill them, and compare with what scikit-learn offers."""

import warnings

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

import mf_core


def main() -> None:
    truth = load_diabetes(as_frame=True, scaled=False).data
    hidden = np.random.default_rng(0).random(truth.shape) < 0.3
    table = truth.mask(hidden)
    print(f"The diabetes table: {len(table)} rows, {table.shape[1]} columns, {hidden.sum()} cells hidden.\n")

    result = mf_core.complete(table)
    low, high = result.interval(0.9)
    views = {"filled": result.values, "5%": low, "95%": high, "truth": truth}
    cells = pd.DataFrame({name: frame.stack() for name, frame in views.items()})[hidden.ravel()]
    print(cells.head(8).rename_axis(["row", "column"]).round(2))
    print(
        f"\nThe 90% intervals hold {cells['truth'].between(cells['5%'], cells['95%']).mean():.0%} of the hidden cells."
    )

    fills = {
        "MatrixFormer": result.values,
        "its drafts alone": mf_core.complete(table, model="draft").values,
        "forest imputer": forest_fill(table),
        "column means": table.fillna(table.mean()),
    }
    print("\nRMSE on the hidden cells, in standard deviations of each column:")
    for name, filled in fills.items():
        errors = ((filled - truth) / truth.std()).to_numpy()[hidden]
        print(f"  {name:<18}{np.sqrt(np.mean(errors**2)):.3f}")


def forest_fill(table: pd.DataFrame) -> pd.DataFrame:
    forest = ExtraTreesRegressor(50, max_features=0.5, min_samples_leaf=2, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return IterativeImputer(forest, max_iter=4, random_state=0).set_output(transform="pandas").fit_transform(table)


if __name__ == "__main__":
    main()
