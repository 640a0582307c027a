"""The training loop."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from mf_core import InputError, Network
from mf_core.network import MODEL, Checkpoint, load_checkpoint, save_checkpoint

from ._data import Batches, Validation, stream
from ._processes import ALONE, Processes
from ._recipe import Recipe
from ._state import Report, State, claim, metrics_log


def train(
    recipe: Recipe,
    out: Path,
    warm_start: Path | None = None,
    report: Report = lambda _: None,
    *,
    teachers: Sequence[Path] = (),
    processes: Processes = ALONE,
    tensorboard: bool = False,
    prefetch: bool = False,
) -> Path:
    """Run `recipe`, or resume it from `out`. Returns the checkpoint that its selection kept."""
    with claim(out) if processes.leads else nullcontext():
        state = State(recipe, out, warm_start, processes.device)
        processes.wait()  # all have read the folder before the first writes to it
        if state.progress.step < recipe.steps:
            frozen = [_teacher(path, state.network) for path in teachers]
            with stream(recipe, state.progress.step, len(state.progress.lineage), processes, prefetch) as batches:
                update = partial(_update, state, batches, frozen, processes)
                if processes.leads:
                    _lead(state, update, tensorboard, report)
                while state.progress.step < recipe.steps:
                    update()
        processes.wait()
    if not (out / MODEL).exists():
        raise InputError(f"the run in {out} has finished, but its {MODEL} is gone; choose a new --out")
    return out / MODEL


def _lead(state: State, update: Callable[[], dict[str, Any]], tensorboard: bool, report: Report) -> None:
    recipe = state.recipe
    progress = state.progress
    validation = Validation(state.recipe)
    with metrics_log(state.path.parent, progress.step, tensorboard) as record:
        if progress.step == 0:
            state.save()  # so that a model in the folder is known to be this run's
            if recipe.selection.guarded:
                record({"step": 0, **_validate(state, validation)})
        while progress.step < recipe.steps:
            metrics = update()
            last = progress.step == recipe.steps
            if last or progress.step % recipe.validate_every == 0:
                metrics |= _validate(state, validation)
            # The state goes last. A kill before it repeats these steps, which write the same again.
            record(metrics)
            if last or progress.step % recipe.save_every == 0:
                state.save()
            report(metrics)


def _update(state: State, batches: Batches, teachers: list[Network], processes: Processes) -> dict[str, Any]:
    recipe = state.recipe
    network = state.network
    progress = state.progress
    began = time.process_time()
    mean_loss = torch.zeros((), device=processes.device)
    for batch in islice(batches, recipe.batches // processes.size):
        loss = recipe.objective.loss(network, batch.to(processes.device), teachers) / recipe.batches
        loss.backward()
        mean_loss += loss.detach()
    processes.sum_gradients(network)
    norm = float(torch.nn.utils.clip_grad_norm_(network.parameters(), recipe.clip))
    if not math.isfinite(norm):
        raise InputError(f"training diverged at step {progress.step + 1}; begin again with a lower --learning-rate")
    rate = recipe.schedule.rate(progress.step, recipe.steps)
    state.optimiser.step(rate)
    progress.step += 1
    if recipe.averaging:
        with torch.no_grad():
            for mean, weight in zip(state.average.parameters(), network.parameters(), strict=True):
                mean.lerp_(weight, max(1 - recipe.averaging, 1 / (1 + progress.step / 10)))
    progress.core_seconds += float(processes.total(mean_loss.new_tensor(time.process_time() - began)))
    return {
        "step": progress.step,
        "loss": float(processes.total(mean_loss)),
        "gradient_norm": norm,
        "learning_rate": rate,
    }


def _validate(state: State, validation: Validation) -> dict[str, Any]:
    """Measure the weights, and keep them if they are the best so far."""
    recipe = state.recipe
    progress = state.progress
    began = time.process_time()
    errors = validation(state.average)
    progress.core_seconds += time.process_time() - began
    if not all(map(math.isfinite, errors.values())):
        raise InputError(f"training diverged by step {progress.step}; begin again with a lower --learning-rate")
    if progress.step == 0:
        progress.initial = errors
    score = recipe.selection.score(errors, progress.initial)
    if selected := progress.best is None or score < progress.best:
        progress.best = score
        run = {"features": recipe.features, "step": progress.step, "core_seconds": round(progress.core_seconds)}
        lineage = [*progress.lineage, state.identity | run | {"validation": errors}]
        save_checkpoint(state.path.with_name(MODEL), Checkpoint(state.average, recipe.features, lineage))
    return {"validation": errors, "selected": selected}


def _teacher(path: Path, student: Network) -> Network:
    teacher = load_checkpoint(path).network.to(student.borders.device)
    teacher.execution = student.execution
    return teacher
