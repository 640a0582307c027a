"""`mf train` as users run it: whole, killed, under torchrun, and from the shipped weights."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from mf_core import InputError, complete, load_model
from mf_core.engine import WEIGHTS
from mf_core.network import load_checkpoint
from mf_train import _loop, _phases, _phases as _recipes, recipes, train
from mf_train._processes import Processes

PHASES = ["base", "teacher-1", "teacher-2", "main", "extension"]
PROGRAM = [sys.executable, "-c", "from mf_core.cli.program import main; main()"]
SHORT = ["train", "debug", "--steps", "12", "--device", "cpu", "--out"]
MATRIX = np.where(np.eye(12, 5, dtype=bool), np.nan, np.random.default_rng(0).normal(size=(12, 5)))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """What `SHORT` should give."""
    out = tmp_path_factory.mktemp("unbroken")
    train([replace(recipe, steps=12) for recipe in recipes("debug")], out, device="cpu")
    return out


def tensors(out):
    return {path.relative_to(out): load_file(path) for path in out.rglob("*.safetensors")}


def losses(out):
    lines = [line for phase in PHASES for line in (out / phase / "metrics.jsonl").read_text().splitlines()]
    return [json.loads(line).get("loss", 0) for line in lines]


def test_debug_runs_five_phases_once_and_leaves_a_model(mf, tmp_path):
    result = mf("train", "debug", "--out", tmp_path)
    assert (result.exit_code, result.stdout) == (0, f"{tmp_path / 'model.safetensors'}\n")
    assert result.stderr.count("attention by") == 5
    lineage = load_checkpoint(tmp_path / "model.safetensors").lineage
    assert [run["recipe"] for run in lineage] == ["debug/base", "debug/main", "debug/extension"]
    filled = complete(MATRIX, model=tmp_path)
    assert abs(filled.values[np.isnan(MATRIX)]).max() < 3
    assert 0.3 < filled.std[np.isnan(MATRIX)].mean() < 3

    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/[!.]*")}
    assert {path.parent.name for path in written} == set(PHASES)
    assert mf("train", "debug", "--out", tmp_path).stderr.count("already finished") == 5
    assert {path: path.stat().st_mtime_ns for path in written} == written


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(mf, tmp_path, unbroken):
    with subprocess.Popen([*PROGRAM, *SHORT, tmp_path], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith("debug/extension: step 10") for line in process.stderr)
        finally:
            process.kill()
    assert mf(*SHORT, tmp_path).stderr.count("already finished") >= 4
    torch.testing.assert_close(tensors(tmp_path), tensors(unbroken), atol=0, rtol=0)
    assert losses(tmp_path) == losses(unbroken)


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_match_one_on_the_same_batches(tmp_path, unbroken):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    result = subprocess.run(
        [*torchrun, *loopback, *PROGRAM, *SHORT, tmp_path],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("model.safetensors") == 1
    assert result.stderr.count("in 2 processes") == 5
    torch.testing.assert_close(tensors(tmp_path), tensors(unbroken))
    assert losses(tmp_path) == pytest.approx(losses(unbroken))


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_the_process_group_is_freed_before_the_exit():
    program = """
import torch, weakref
from mf_train._processes import join
with join("cpu"):
    group = weakref.ref(torch.distributed.group.WORLD)
    torch.optim.AdamW([torch.ones(1, requires_grad=True)]).step()
assert group() is None
"""
    alone = {"TORCHELASTIC_RUN_ID": "test", "RANK": "0", "WORLD_SIZE": "1"}
    loopback = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0", "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([sys.executable, "-c", program], env=os.environ | alone | loopback, check=True, timeout=300)


def test_processes_that_cannot_share_an_update_are_refused():
    with pytest.raises(InputError, match="set --batches to a multiple of 3"):
        _phases._describe(recipes("debug")[0], Processes(torch.device("cpu"), 0, 3))


def test_the_compact_recipe_gives_the_losses_that_it_did(tmp_path):
    """If these move, the prior or the features have changed. New features need a new version, and new weights."""
    (compact,) = recipes("compact")
    seen = []

    def report(metrics):
        seen.append(metrics["loss"])
        if len(seen) == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        _loop.train(replace(compact, validation={}), tmp_path, report=report)
    assert seen == pytest.approx([6.0720568, 5.7901778, 5.1473517, 4.8336916], rel=1e-3)


def test_a_warm_start_from_the_shipped_weights_loads_as_a_model(mf, tmp_path, monkeypatch):
    (compact,) = recipes("compact")
    quick = replace(compact, validation={"noise": compact.validation["noise"]}, validation_batches=1)
    monkeypatch.setitem(_recipes.RECIPES, "compact", lambda: quick)
    options = "--init", "impute", "--steps", 2, "--learning-rate", 1e-3, "--seed", 5, "--out", tmp_path
    assert mf("train", "compact", *options).exit_code == 0
    *ancestors, run = load_checkpoint(tmp_path / "model.safetensors").lineage
    assert ancestors == load_checkpoint(WEIGHTS / "impute.safetensors").lineage
    assert (run["recipe"], run["seed"], run["steps"], run["learning_rate"]) == ("compact", 5, 2, 1e-3)
    ours, shipped = (complete(MATRIX, model=model).values for model in (tmp_path, "impute"))
    assert 0 < abs(ours - shipped).max() < 0.1


def test_the_papers_rating_expert_continues_the_general_one(tmp_path, unbroken):
    (recsys,), debug = recipes("paper-recsys"), recipes("debug")[-1]
    small = replace(recsys, network=debug.network, execution=debug.execution, prior=recsys.validation["table"])
    small = replace(small, steps=1, validation={"table": small.prior}, validation_batches=1)
    train(small, tmp_path / "recsys", init=unbroken)
    shutil.copytree(unbroken / "extension", tmp_path / "impute")
    assert list(load_model(tmp_path).experts) == ["impute", "recsys"]
    assert load_checkpoint(tmp_path / "recsys" / "model.safetensors").lineage[-1]["recipe"] == "paper-recsys"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["papr"], "choose from compact"),
        (["debug", "--init", "impute"], "not the kind of network"),
        (["debug", "--init", "nowhere"], "no checkpoint nowhere"),
        (["debug", "--learning-rate", "nan"], "positive number"),
        (["debug", "--steps", "0"], "--steps"),
        (["debug", "--device", "abacus"], "not available"),
    ],
)
def test_a_mistake_takes_one_line(mf, tmp_path, arguments, message):
    result = mf("train", *arguments, "--out", tmp_path)
    assert result.exit_code == 2
    assert message in result.stderr.splitlines()[-1]
    assert not list(tmp_path.rglob("*.safetensors"))
