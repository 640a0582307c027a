"""New models that are stronger than the leaderboard's."""

import io

import numpy as np
import pandas as pd
import pytest

from mf_core import InputError, InputWarning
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


@pytest.fixture(scope="module")
def dated(board):
    """Task 7 gains 100 points a year at any ability. The last six models are new, and show tasks 0 to 2."""
    days = np.random.default_rng(0).permutation(40) * 20
    table = board.assign(**{"release date": (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).astype(str)})
    table[7] += days * 100 / 365
    table = table.sort_values("release date")
    return table[:-6], table[-6:]


def test_release_dates_carry_a_trend_to_the_newest_models(dated):
    old, new = dated
    shown = new[[0, 1, 2, "release date"]]
    scores, dates = old.drop(columns="release date"), pd.concat(dated)["release date"]
    plain = predict_scores(scores, new[[0, 1, 2]], model="draft").values
    found = predict_scores(old, shown, model="draft").values
    assert (found[7] - new[7]).abs().mean() < 0.5 * (plain[7] - new[7]).abs().mean()
    for same in (
        predict_scores(scores, new[[0, 1, 2]], released=dates, model="draft"),
        predict_scores(load_scores(old), load_scores(shown), model="draft"),
    ):
        np.testing.assert_allclose(same.values, found)


def test_dates_that_no_score_follows_change_nothing(dated):
    old = dated[0].drop(columns=7)
    found = predict_scores(old, {0: 1200, "release date": "2027-01-01"}, model="draft").values
    np.testing.assert_allclose(found, predict_scores(old.drop(columns="release date"), {0: 1200}, model="draft").values)


def test_a_date_far_ahead_counts_as_a_near_one(dated):
    far, further = (
        predict_scores(dated[0], {0: 1200, "release date": f"{year}-01"}, model="draft") for year in (2030, 2099)
    )
    np.testing.assert_allclose(far.values, further.values)
    assert far.values[7].item() < 1550


def test_dates_that_cannot_be_used_are_named(dated, board):
    with pytest.warns(InputWarning, match="'03/04/2026' is not used; write dates year first"):
        predict_scores(dated[0], {0: 1200, "release date": "03/04/2026"}, model="draft")
    with pytest.raises(InputError, match="a date for no model of the leaderboard"):
        predict_scores(board, {0: 1200}, released={"new": "2026-01-01"})


def test_a_task_that_only_now_takes_off_is_followed():
    abilities = np.linspace(-1.7, 1.7, 40)
    scores = ratings(abilities)
    scores[7] = (1200 + 150 * (abilities - 0.5).clip(0)).astype(float)
    scores.loc[scores.index % 2 == 0, 7] = np.nan
    predicted = predict_scores(scores, dict.fromkeys(range(4), 1200 + 50 * 2.2), model="draft").values[7].item()
    line = np.polyval(np.polyfit(abilities[1::2], scores[7].dropna(), 1), 2.2)
    assert line + 30 < predicted < 1200 + 150 * 1.7
