"""New models that are stronger than the leaderboard's."""

import io

import numpy as np
import pandas as pd
import pytest

from mf_core import InputError
from mf_llmeval import Leaderboard, backtest, load_scores, predict_scores, select_tasks

pytestmark = pytest.mark.filterwarnings("ignore::mf_core.InputWarning")


def ratings(abilities, seed=0):
    """Unbounded scores that rise in step with ability."""
    noise = np.random.default_rng(seed).normal(0, 0.4, (len(abilities), 8))
    return pd.DataFrame(1200 + 50 * (np.array(abilities)[:, None] + noise))


@pytest.fixture(scope="module")
def board():
    return ratings(np.linspace(-1.7, 1.7, 40))


@pytest.mark.parametrize("model", ["draft", "compact"])
def test_predictions_follow_ability_past_the_board_and_widen(board, model):
    abilities = np.array([0, 2.5, 5])
    new = pd.DataFrame(np.repeat(1200 + 50 * abilities[:, None], 3, 1))
    result = predict_scores(board, new, model=model)
    np.testing.assert_allclose((result.values.iloc[:, 3:].mean(axis=1) - 1200) / 50, abilities, rtol=0.15, atol=0.2)
    low, high = result.interval()
    for widths in ((high - low).mean(axis=1), result.average().eval("high - low")):
        assert widths[0] < widths[1] < widths[2]


def test_the_strongest_are_found_whichever_way_scores_run(board):
    def table(scores, hold_out):
        return backtest(scores, 2, methods="variance", hold_out=hold_out, model="draft").table

    strongest = board.mean(axis=1).nlargest(4).index.tolist()
    result = table(board, "strongest")
    pd.testing.assert_frame_equal(result, table(board, strongest))
    flipped = table(Leaderboard(-board, lower_is_better=list(board)), "strongest")
    assert flipped["average_bias"].item() == pytest.approx(-result["average_bias"].item(), abs=0.1)


def test_the_backtests_figures_are_those_of_a_prediction(board):
    held = [37, 38, 39]
    row = backtest(board, 7, methods="variance", hold_out=held, model="draft").table.iloc[0]
    result = predict_scores(board.drop(held), board.loc[held, select_tasks(board.drop(held), 7)], model="draft")
    errors = result.average()["average"] - board.loc[held].mean(axis=1)
    assert (row["average_error"], row["average_bias"]) == pytest.approx((errors.abs().mean(), errors.mean()))


def test_the_newest_are_found_by_date(board):
    dated = load_scores(board.assign(**{"Release date": pd.date_range("2024-01-01", periods=40)[::-1].astype(str)}))
    newest, named = (backtest(dated, 2, methods="mi", hold_out=held, model="draft") for held in ("newest", range(4)))
    pd.testing.assert_frame_equal(newest.table, named.table)


@pytest.mark.parametrize(
    ("hold_out", "message"),
    [
        ("newest", "does not say which"),
        ("best", "there is no 'best'"),
        ([], "must take a model"),
        (range(38), "at least 3"),
    ],
)
def test_what_cannot_be_held_out_is_refused(board, hold_out, message):
    with pytest.raises(InputError, match=message):
        backtest(board, 2, hold_out=hold_out)


def test_select_shows_the_figure_for_the_strongest(mf, scores, tmp_path):
    scores.rename_axis("model").to_csv(tmp_path / "board.csv")
    select = "select", tmp_path / "board.csv", "-k", 1, "--model", "draft"
    row = pd.read_csv(io.StringIO(mf(*select, "--hold-out", "strongest").stdout)).iloc[0]
    said = mf(*select).stderr
    assert "strongest 5 models held out" in said
    assert float(said.split("missed by ")[1].split()[0]) == pytest.approx(row["average_error"], abs=1e-4)
    assert "strongest" not in mf(*select, "--no-check").stderr
