"""The training loop."""

import copy
import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import torch

from mf_core._checkpoint import Checkpoint, load_checkpoint, read_tensors, save_checkpoint, write_tensors
from mf_core._errors import InputError
from mf_core._network import Network

from ._data import Stream, Validation
from ._optimiser import Optimiser
from ._recipe import Recipe

STATE_KIND, STATE_VERSION = "matrixformer-training-state", 1


@dataclass
class Progress:
    step: int = 0
    core_seconds: float = 0.0
    best: float | None = None
    lineage: list[dict[str, Any]] = field(default_factory=list)  # of the weights that the run began with


def train(
    recipe: Recipe, out: Path, warm_start: Path | None = None, report: Callable[[dict[str, Any]], None] = lambda _: None
) -> Path:
    """Run `recipe`, or resume it from `out`. Returns the checkpoint with the best validation error."""
    out.mkdir(parents=True, exist_ok=True)
    state_path, best_path = out / "state.safetensors", out / "model.safetensors"
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        network, progress = Network(recipe.network), Progress()
    if warm_start is not None:
        start = load_checkpoint(warm_start)
        network.load_state_dict(start.network.state_dict())
        progress.lineage = start.lineage
    average, optimiser = copy.deepcopy(network), Optimiser(network, recipe)
    parts: dict[str, Network | Optimiser] = {"network": network, "average": average, "optimiser": optimiser}
    if state_path.exists():
        progress = _restore(state_path, recipe, parts)
    if progress.step == recipe.steps:
        return best_path

    stream, validation = Stream(recipe), Validation(recipe)
    began = time.process_time() - progress.core_seconds
    while progress.step < recipe.steps:
        batch = stream[progress.step]
        loss = recipe.objective(batch.predict(network), batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), recipe.clip, error_if_nonfinite=True)
        optimiser.step(recipe.schedule.rate(progress.step, recipe.steps))
        progress.step, progress.core_seconds = progress.step + 1, time.process_time() - began
        with torch.no_grad():
            for mean, weight in zip(average.parameters(), network.parameters(), strict=True):
                mean.lerp_(weight, max(1 - recipe.averaging, 1 / (1 + progress.step / 10)))

        metrics: dict[str, Any] = {"step": progress.step, "loss": loss.item()}
        last = progress.step == recipe.steps
        if last or progress.step % recipe.validate_every == 0:
            metrics["validation"] = errors = validation(average)
            if progress.best is None or geometric_mean(errors.values()) < progress.best:
                progress.best = geometric_mean(errors.values())
                run = {**_identity(recipe), "step": progress.step, "core_seconds": round(progress.core_seconds)}
                save_checkpoint(
                    best_path, Checkpoint(average, recipe.features, [*progress.lineage, {**run, "validation": errors}])
                )
        if last or progress.step % recipe.save_every == 0:
            tensors = {
                f"{name}/{key}": value for name, part in parts.items() for key, value in part.state_dict().items()
            }
            header = {"recipe": _identity(recipe), "progress": asdict(progress)}
            write_tensors(state_path, STATE_KIND, STATE_VERSION, header, tensors)
        report(metrics)
    return best_path


def _identity(recipe: Recipe) -> dict[str, Any]:
    return {"recipe": recipe.name, "seed": recipe.seed, "steps": recipe.steps}


def _restore(path: Path, recipe: Recipe, parts: dict[str, Network | Optimiser]) -> Progress:
    header, tensors = read_tensors(path, STATE_KIND, STATE_VERSION)
    if header["recipe"] != _identity(recipe):
        raise InputError(f"{path.parent} holds another run ({json.dumps(header['recipe'])}); choose a new --out")
    for name, part in parts.items():
        part.load_state_dict({key.split("/")[1]: value for key, value in tensors.items() if key.startswith(f"{name}/")})
    return Progress(**header["progress"])
