"""Draw the README's picture: python docs/images/filling.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_iris

from mf_tabular import MatrixFormerImputer

FILLED = "#d9541e"
SHOWN = slice(0, 150, 19)

truth = load_iris().data
hidden = np.random.default_rng(0).random(truth.shape) < 0.2
table = np.where(hidden, np.nan, truth)
imputer = MatrixFormerImputer()
filled = imputer.fit_transform(table)
low, high = imputer.predict_interval(table, level=0.9)

figure, (before, after, check) = plt.subplots(1, 3, figsize=(10, 3), width_ratios=(4, 4, 3), layout="constrained")
for axes, values, title in ((before, table, "8 of the 150 rows of iris, with gaps"), (after, filled, "Filled")):
    cells = [["?" if np.isnan(value) else f"{value:.1f}" for value in row] for row in values[SHOWN]]
    colours = np.where(hidden[SHOWN], "#fbd9c9", "#f3f5f7")
    names = ["sepal length", "sepal width", "petal length", "petal width"]
    drawn = axes.table(cells, colours, cellLoc="center", colLabels=names, bbox=(0, 0, 1, 1))
    drawn.auto_set_font_size(False)
    drawn.set_fontsize(9)
    plt.setp(list(drawn.get_celld().values()), edgecolor="white")
    axes.set_title(title, fontsize="medium")
    axes.axis("off")
check.axline((0, 0), slope=1, color="grey", linewidth=0.8)
check.vlines(truth[hidden], low[hidden], high[hidden], color=FILLED, alpha=0.25, linewidth=1)
check.plot(truth[hidden], filled[hidden], ".", color=FILLED, markersize=4)
check.set(xlabel="hidden value, cm", ylabel="fill, cm")
check.set_title("Every fill, with its 90% interval", fontsize="medium")
check.spines[["top", "right"]].set_visible(False)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)
