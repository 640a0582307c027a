"""Ids such as 1.1 and 1.10 are equal as numbers, and stay apart in every command."""

import numpy as np
import pandas as pd
import pytest

from mf_llmeval import load_scores


@pytest.fixture
def same(mf, tmp_path):
    """Check that a command's output is the same whether or not the ids in some columns look like numbers."""

    def check(frame, columns, command, *flags):
        outputs = []
        for prefix in ("", "#"):
            ids = {name: f"{prefix}1." + (frame[name] + 1).astype(str) for name in columns}
            frame.assign(**ids).to_csv(file := tmp_path / "in.csv", index=False)
            result = mf(command, file, "--model", "draft", *flags)
            assert result.exit_code == 0, result.stderr
            outputs.append(result.stdout.replace("#", "").split())
        assert outputs[0] == outputs[1]

    return check


@pytest.mark.filterwarnings("ignore::mf_core.InputWarning")
@pytest.mark.parametrize("command", [["complete"], ["evaluate", "--design", "entries", "--baseline", "mean"]])
def test_users_and_items(data, same, command):
    ratings = data.ratings()
    same(ratings.assign(rating=ratings.rating.mask(ratings.index % 9 == 0)), ["user", "item"], *command)


def test_units_and_clusters(data, same):
    outcomes, treated = data.panel()
    unit, year = np.indices(outcomes.shape).reshape(2, -1)
    outcomes[9, 3] = np.nan
    long = pd.DataFrame({"unit": unit, "year": year, "y": outcomes.ravel(), "d": treated.ravel(), "state": unit // 2})
    flags = "--unit unit --time year --outcome y --treated d --cluster state --by unit"
    same(long, ["unit", "state"], "att", *flags.split())
    same(
        long.drop(columns="state"), ["unit"], "complete", *["--as", "panel", "--set", "unit=unit", "--set", "time=year"]
    )
    wide = pd.DataFrame(outcomes, columns=range(2000, 2020)).reset_index(names="unit")
    same(wide, ["unit"], "complete")


def test_models(data, same, tmp_path):
    scores = data.scores().mask(np.eye(40, 6, dtype=bool)).reset_index(names="model")
    same(scores, ["model"], "complete")
    (tmp_path / "long.csv").write_text("model,task,score\n1.1,a,50\n1.10,b,60\n")
    assert load_scores(tmp_path / "long.csv").scores.index.tolist() == ["1.1", "1.10"]


@pytest.mark.parametrize("name", ["in.csv", "out.parquet"])
def test_a_filled_file_keeps_its_ids(data, mf, tmp_path, name):
    ratings = data.ratings().assign(item=lambda rows: "1." + (rows.item + 1).astype(str))
    ratings.assign(rating=ratings.rating.mask(ratings.index == 3)).to_csv(tmp_path / "in.csv", index=False)
    assert mf("complete", tmp_path / "in.csv", "--model", "draft", "-o", tmp_path / name, "--overwrite").exit_code == 0
    filled = pd.read_csv(tmp_path / name, dtype={"item": str}) if name == "in.csv" else pd.read_parquet(tmp_path / name)
    assert filled.item.tolist() == ratings.item.tolist()
    assert filled.rating.notna().all()
