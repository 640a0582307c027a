"""A figure says when it shows only part of the data."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from mf_tabular import plot_filled, plot_missing, plot_series


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


def table(rows, columns):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("x")
    frame.iloc[1] = np.nan
    return frame


def test_a_map_of_gaps_names_what_it_leaves_out():
    whole, wide = plot_missing(table(500, 60)), plot_missing(table(501, 61))
    assert (whole.get_suptitle(), whole.axes[0].get_xlabel()) == ("", "row")
    assert "60 of 61 columns" in wide.get_suptitle()
    assert "500 bands" in wide.axes[0].get_xlabel()


@pytest.mark.parametrize(("width", "columns", "said"), [(12, None, ""), (13, None, "12 of 13"), (3, ["x1"], "1 of 3")])
def test_the_fills_name_the_columns_left_out(width, columns, said):
    given = table(20, width)
    title = plot_filled(given, given.fillna(0), columns).get_suptitle()
    assert said in title if said else not title


def test_the_fills_name_the_labels_left_out():
    given = pd.DataFrame({"ten": [None, *"abcdefghij" * 11], "eleven": [None, *"abcdefghijk" * 10]})
    assert [axes.get_xlabel() for axes in plot_filled(given, given.fillna("a")).axes] == ["", "10 of 11 labels"]


def test_a_series_names_the_columns_and_subjects_left_out(imputer):
    given = table(40, 2).assign(t=np.tile(range(10), 4), who=np.repeat(range(4), 10))
    fitted = imputer(time="t", by="who").fit(given)
    assert plot_series(fitted, given[:30]).get_suptitle() == ""
    assert "1 of 2 columns and 3 of 4 subjects" in plot_series(fitted, given, ["x0"]).get_suptitle()
