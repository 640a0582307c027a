"""Resuming, warm starts, selection and metrics, on a network of a few hundred parameters."""

import json
import shutil
import sys
import threading
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from mf_core import InputError, InputWarning, NetworkConfig, load_model
from mf_core.base import checksum, read_tensors
from mf_core.network import Checkpoint, Execution, load_checkpoint, save_checkpoint
from mf_train import _loop, _state, recipes, train
from mf_train._recipe import Selection

FIXTURES = Path(__file__).parents[1] / "fixtures"


def contents(out):
    """All that a run leaves but its processor time."""
    tensors = {path.relative_to(out): checksum(load_file(path)) for path in out.rglob("[!.]*.safetensors")}
    return tensors | {path.relative_to(out): path.read_text() for path in out.rglob("*.jsonl")}


def metrics(out):
    return [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]


def stop_after(step):
    def report(metrics):
        if metrics["step"] == step:
            raise KeyboardInterrupt

    return report


def test_a_stop_before_any_write_resumes_to_the_same_files(tiny, tmp_path, monkeypatch):
    first = replace(tiny, name="first", steps=3)
    phases = [
        first,
        replace(first, name="second", start="first", teachers=("first",), selection=Selection(guarded="all")),
    ]
    rename, writes, fatal = Path.replace, count(), -1

    def dying(scratch, path):
        if next(writes) == fatal:
            raise KeyboardInterrupt
        return rename(scratch, path)

    monkeypatch.setattr(Path, "replace", dying)
    train(phases, tmp_path / "unbroken")
    total = next(writes)
    assert total >= 9
    for fatal in range(total):
        writes, out = count(), tmp_path / str(fatal)
        with pytest.raises(KeyboardInterrupt):
            train(phases, out)
        train(phases, out)
        assert contents(out) == contents(tmp_path / "unbroken")


@pytest.mark.parametrize(
    "change",
    [
        {"optimiser": "muon", "averaging": 0.9},
        {"bf16_parameters": True, "execution": Execution(tokens=20, cells=4, recompute=True, autocast=True)},
    ],
    ids=["muon", "bf16"],
)
def test_every_kind_of_state_resumes_exactly(tiny, tmp_path, change):
    recipe, out = replace(tiny, **change), tmp_path / "stopped"
    train(recipe, tmp_path / "unbroken", device="cpu")
    with pytest.raises(KeyboardInterrupt):
        _loop.train(recipe, out, report=stop_after(3))
    with (out / "metrics.jsonl").open("a") as file:
        file.write('{"step": 4, "lo')
    (scratch := out / ".0123abcd.state.safetensors").write_text("half")
    train(recipe, out, device="cpu")
    assert contents(out) == contents(tmp_path / "unbroken")
    assert not scratch.exists()
    state = load_file(out / "state.safetensors")
    moments = {tensor.dtype for name, tensor in state.items() if "exp_avg" in name or name == "network/mask_token"}
    assert moments == {torch.bfloat16 if recipe.bf16_parameters else torch.float32}
    assert state["network/borders"].dtype == torch.float32


def test_format_1_of_the_state_resumes_to_the_weights_that_it_led_to(tiny, tmp_path):
    shutil.copy(FIXTURES / "training-state-1.safetensors", tmp_path / "state.safetensors")
    resumed, original = (
        load_checkpoint(path).network.decoder for path in (train(tiny, tmp_path), FIXTURES / "checkpoint-1.safetensors")
    )
    assert [line["step"] for line in metrics(tmp_path)] == [3, 4, 5, 6]
    torch.testing.assert_close(resumed.state_dict(), original.state_dict(), atol=1e-3, rtol=0)


def test_a_seed_fixes_a_run_and_leaves_the_callers_generator_alone(tiny, tmp_path):
    before = torch.random.get_rng_state()
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        train(replace(tiny, seed=seed), tmp_path / name, device="cpu")
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")
    assert torch.equal(torch.random.get_rng_state(), before)


def test_prefetching_changes_nothing_and_stops_with_the_run(tiny, tmp_path):
    recipe, threads = replace(tiny, batches=6), threading.active_count()
    train(recipe, tmp_path / "plain", device="cpu")
    with pytest.raises(KeyboardInterrupt):
        _loop.train(recipe, tmp_path / "ahead", None, stop_after(2), prefetch=True)
    assert threading.active_count() == threads
    train(recipe, tmp_path / "ahead", device="cpu", prefetch=True)
    assert contents(tmp_path / "ahead") == contents(tmp_path / "plain")


def test_a_warm_start_keeps_the_weights_extends_the_lineage_and_draws_fresh_data(tiny, tmp_path):
    targets = []

    def prior(rng):
        targets.append((batch := tiny.prior(rng)).target.sum().item())
        return batch

    recipe = replace(tiny, prior=prior)
    gentle = replace(recipe, schedule=replace(tiny.schedule, peak=1e-6))
    parent = train(recipe, tmp_path / "parent")
    child = train(gentle, tmp_path / "child", init=parent)
    grandchild = train(replace(gentle, steps=4), tmp_path / "grandchild", init=tmp_path / "child")
    assert len(set(targets)) == len(targets) == 16
    first, last = load_checkpoint(parent), load_checkpoint(grandchild)
    torch.testing.assert_close(last.network.state_dict(), first.network.state_dict(), atol=1e-4, rtol=0)
    assert last.lineage[:2] == load_checkpoint(child).lineage
    assert [(run["recipe"], run["seed"], run["steps"]) for run in last.lineage] == [("tiny", 0, n) for n in (6, 6, 4)]
    assert all(run["core_seconds"] >= 0 for run in last.lineage)


def test_a_warm_start_resumes_without_its_parent(tiny, tmp_path):
    parent, out = FIXTURES / "checkpoint-1.safetensors", tmp_path / "stopped"
    other = train(tiny, tmp_path / "unbroken", init=parent, device="cpu")
    with pytest.raises(KeyboardInterrupt):
        _loop.train(tiny, out, parent, stop_after(1))
    with pytest.raises(InputError, match="begun from other weights"):
        train(tiny, out, init=other)
    train(tiny, out, device="cpu")
    assert contents(out) == contents(tmp_path / "unbroken")


@pytest.mark.parametrize(
    ("guarded", "errors", "kept"),
    [
        (None, [(3, 3), (2, 2), (2.5, 2.5)], 4),
        ("small", [(1, 10), (1.02, 9), (1.04, 2), (1, 9.5)], 2),
        ("small", [(1, 10), (1.1, 2), (1, 11), (1.04, 9)], 0),
    ],
)
def test_the_best_checkpoint_is_kept_across_a_resume(tiny, tmp_path, monkeypatch, guarded, errors, kept):
    script = (dict(zip(("small", "large"), pair, strict=True)) for pair in errors)
    monkeypatch.setattr(_loop, "Validation", lambda _: lambda _: next(script))
    recipe = replace(tiny, validate_every=2, selection=replace(tiny.selection, guarded=guarded))
    with pytest.raises(KeyboardInterrupt):
        _loop.train(recipe, tmp_path, report=stop_after(4))
    assert load_checkpoint(train(recipe, tmp_path)).lineage[-1]["step"] == kept


def test_training_lowers_the_loss(tiny, tmp_path):
    train(replace(tiny, steps=40, validate_every=40, save_every=40), tmp_path)
    losses = torch.tensor([line["loss"] for line in metrics(tmp_path)])
    assert losses[-10:].median() < losses[:5].median() - 0.5


def test_teachers_change_the_point_loss(tiny, tmp_path):
    teacher = replace(tiny, name="teacher", steps=1)
    train([teacher, replace(teacher, name="taught", teachers=("teacher",))], tmp_path)
    untaught, taught = (metrics(tmp_path / name)[0]["loss"] for name in ("teacher", "taught"))
    assert taught < untaught - 0.1  # the same weights and batch, and a teacher that has hardly left them


def test_tensorboard_gets_what_the_json_lines_do(tiny, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    train(tiny, tmp_path, tensorboard=True)
    board, lines = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload(), metrics(tmp_path)
    assert {e.step: e.value for e in board.Scalars("loss")} == pytest.approx({m["step"]: m["loss"] for m in lines})
    assert [event.step for event in board.Scalars("validation/all")] == [3, 6]


def test_a_missing_tensorboard_is_named_before_any_work(tiny, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", None)
    with pytest.raises(InputError, match="pip install tensorboard"):
        train(tiny, tmp_path, tensorboard=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("change", [{"seed": 1}, {"steps": 8}, {"batches": 2}, {"name": "other"}, {"averaging": 0.9}])
def test_another_run_is_never_overwritten(tiny, tmp_path, change):
    train(tiny, tmp_path)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="holds another run"):
        train(replace(tiny, **change), tmp_path)
    with pytest.raises(InputError, match="from another run"):
        train([tiny, replace(tiny, name="second")], tmp_path)
    assert contents(tmp_path) == before


def test_a_model_without_its_state_is_never_overwritten(tiny, tmp_path):
    shutil.copy(FIXTURES / "checkpoint-1.safetensors", tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="holds a model but no state"):
        train(tiny, tmp_path)


def test_a_folder_in_use_is_refused(tiny, tmp_path):
    with _state.claim(tmp_path), pytest.raises(InputError, match="another run is writing"):
        train(tiny, tmp_path)


def test_a_damaged_state_is_refused_and_left_alone(tiny, tmp_path):
    content = (FIXTURES / "training-state-1.safetensors").read_bytes()
    for damaged in (content[:-9], content[:-1] + bytes([content[-1] ^ 1])):
        (state := tmp_path / "state.safetensors").write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            train(tiny, tmp_path)
        assert state.read_bytes() == damaged


def test_a_state_is_not_a_model():
    with pytest.raises(InputError, match="not a matrixformer-checkpoint"):
        load_model(FIXTURES / "training-state-1.safetensors")


def test_divergence_stops_the_run_with_a_sound_state(tiny, tmp_path):
    with pytest.raises(InputError, match=r"diverged.*--learning-rate"):
        train(replace(tiny, schedule=replace(tiny.schedule, peak=1e20)), tmp_path)
    _, tensors = read_tensors(tmp_path / "state.safetensors", _state.KIND, _state.VERSION)
    assert all(tensor.isfinite().all() for tensor in tensors.values())


def test_a_phase_needs_those_before_it(tmp_path):
    with pytest.raises(InputError, match="debug/main needs the phase debug/base"):
        train(recipes("debug")[3:], tmp_path)


def test_the_papers_network_on_a_cpu_draws_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr(_loop, "train", lambda *_, **__: None)
    with pytest.warns(InputWarning, match="77,998,496 parameters need a GPU"):
        train(recipes("paper-recsys"), tmp_path, device="cpu")


@pytest.mark.gpu
def test_a_gpu_trains_as_the_cpu_does(tiny, tmp_path):
    train(tiny, tmp_path / "cpu", device="cpu")
    train(replace(tiny, execution=Execution(20, 4, recompute=True, autocast=True)), tmp_path / "cuda", device="cuda")
    on_cpu, on_gpu = ([line["loss"] for line in metrics(tmp_path / name)] for name in ("cpu", "cuda"))
    assert on_gpu == pytest.approx(on_cpu, rel=0.05)


def test_a_run_with_fewer_features_starts_and_resumes_a_network_with_more(tmp_path):
    sizes = {"width": 8, "blocks": 1, "heads": 1, "hidden": 8, "border": 1, "bins": 8, "drafts": 1}
    old, new = (replace(recipes("compact")[0], network=NetworkConfig(**sizes, features=count)) for count in (3, 5))
    (tmp_path / "run").mkdir()
    state = _state.State(old, tmp_path / "run", None, torch.device("cpu"))
    for weight in state.network.parameters():
        weight.grad = torch.ones_like(weight)
    for part in state.optimiser.parts:
        part.step()
    state.save()
    save_checkpoint(tmp_path / "old", Checkpoint(state.network, "dense-2", []))
    expected = state.network.features(torch.ones(3))
    for out, start in ((tmp_path / "run", None), (tmp_path, tmp_path / "old")):
        later = _state.State(new, out, start, torch.device("cpu"))
        torch.testing.assert_close(later.network.features(torch.ones(5)), expected)
        for weight in later.network.parameters():
            weight.grad = torch.ones_like(weight)
        for part in later.optimiser.parts:
            part.step()
