"""A sequence of recipes, each of which may continue or distil earlier ones."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from mf_core import InputError, Network
from mf_core.base import atomic_path, isolated, warn
from mf_core.engine import WEIGHTS
from mf_core.network import MODEL

from . import _loop
from ._general.recipe import compact
from ._paper.recipe import debug, paper, paper_recsys
from ._processes import Processes, join
from ._ratings.recipe import recsys
from ._recipe import Recipe
from ._series.recipe import series
from ._state import STATE, Report, claim, summary_writer

MOST_FOR_A_CPU = 10_000_000  # parameters
RECIPES: dict[str, Callable[[], Recipe | list[Recipe]]] = {
    "compact": compact,
    "recsys": recsys,
    "series": series,
    "paper": paper,
    "paper-recsys": paper_recsys,
    "debug": debug,
}


@isolated
def train(
    phases: Recipe | Sequence[Recipe],
    out: str | os.PathLike[str],
    *,
    init: str | os.PathLike[str] | None = None,
    device: str = "auto",
    tensorboard: bool = False,
    prefetch: bool = False,
    verbose: bool = False,
) -> Path:
    """Run the `phases` in order, or resume them from the folder `out`, and return the path to pass as `model=`.

    `init` gives the first phase its weights: "impute", "recsys", "series", a checkpoint or a run's folder.
    `device` is where the network trains, and `tensorboard` writes logs for that program.
    `prefetch` prepares the same batches ahead, on a second core. `verbose` writes progress to standard error.
    """
    phases = [phases] if isinstance(phases, Recipe) else list(phases)
    out = Path(out)
    folders = _folders(phases, out)
    first = None if init is None else _find_checkpoint(init)
    several = len(phases) > 1
    if several and (out / MODEL).exists() and not (folders[phases[-1].name] / STATE).exists():
        raise InputError(f"{out} holds a model from another run; choose a new --out")
    if tensorboard:
        summary_writer()
    with join(device) as processes:
        descriptions = [_describe(recipe, processes) for recipe in phases]
        with claim(out) if several and processes.leads else nullcontext():
            for recipe, description in zip(phases, descriptions, strict=True):
                start = folders[recipe.start] / MODEL if recipe.start else first if recipe is phases[0] else None
                teachers = [folders[name] / MODEL for name in recipe.teachers]
                with _progress(recipe, description) if verbose and processes.leads else nullcontext(_ignore) as report:
                    kept = _loop.train(
                        recipe,
                        folders[recipe.name],
                        start,
                        report,
                        teachers=teachers,
                        processes=processes,
                        tensorboard=tensorboard,
                        prefetch=prefetch,
                    )
            if several and processes.leads:
                with atomic_path(out / MODEL) as scratch:
                    shutil.copyfile(kept, scratch)
        processes.wait()
    return out / MODEL


def _folders(phases: list[Recipe], out: Path) -> dict[str, Path]:
    if not phases or not all(isinstance(recipe, Recipe) for recipe in phases):
        raise InputError("train takes a Recipe or a list of them, such as recipes('debug')")
    folders: dict[str, Path] = {}
    for recipe in phases:
        for name in filter(None, (recipe.start, *recipe.teachers)):
            if name not in folders:
                raise InputError(f"{recipe.name} needs the phase {name} to come before it")
        folder = out / Path(recipe.name).name if len(phases) > 1 else out
        if folder in folders.values():
            raise InputError(f"two phases would share the folder {folder}; give them different names")
        folders[recipe.name] = folder
    return folders


def _find_checkpoint(init: str | os.PathLike[str]) -> Path:
    path = WEIGHTS / f"{init}.safetensors" if init in ("impute", "recsys", "series") else Path(init)
    path = path / MODEL if path.is_dir() else path
    if not path.is_file():
        raise InputError(
            f"there is no checkpoint {path}; --init takes impute, recsys, series, a checkpoint or a run's folder"
        )
    return path


def _describe(recipe: Recipe, processes: Processes) -> str:
    """Say how the phase will run, or refuse one that cannot, before any has begun."""
    if recipe.batches % processes.size:
        raise InputError(
            f"{processes.size} processes cannot share the {recipe.batches} batches of an update of {recipe.name}; "
            f"set --batches to a multiple of {processes.size}"
        )
    on_a_card = recipe.execution.autocast and processes.device.type == "cuda"
    if on_a_card and not torch.cuda.is_bf16_supported(including_emulation=False):
        raise InputError(f"{recipe.name} computes in BF16, which this GPU lacks; use another, or --device cpu")
    with torch.device("meta"):
        network = Network(recipe.network)
    parameters = sum(weight.numel() for weight in network.parameters())
    if parameters > MOST_FOR_A_CPU and processes.device.type == "cpu":
        warn(f"{parameters:,} parameters need a GPU to finish training; the recipes debug and compact suit a CPU")
    network.execution = recipe.execution
    shared = f" in {processes.size} processes" if processes.size > 1 else ""
    kernel = network.attention_kernel(processes.device)
    return f"{parameters:,} parameters, {recipe.steps:,} steps on {processes.device}{shared}, attention by {kernel}"


def _ignore(metrics: dict[str, Any]) -> None:
    pass


@contextmanager
def _progress(recipe: Recipe, description: str) -> Iterator[Report]:
    bars: list[Any] = []  # made at the first step, when it is known where the run resumes

    def say(text: str) -> None:
        tqdm.write(f"{recipe.name}: {text}", sys.stderr)

    def report(metrics: dict[str, Any]) -> None:
        step = metrics["step"]
        if not bars:
            if step > 1:
                say(f"resumed after step {step - 1}")
            bars.append(tqdm(None, recipe.name, recipe.steps, leave=False, initial=step - 1, disable=None))
        bars[0].update()
        if "validation" in metrics:
            errors = ", ".join(f"{name} {error:.4f}" for name, error in metrics["validation"].items())
            say(f"step {step}{' (kept)' if metrics['selected'] else ''}: {errors}")

    say(description)
    try:
        yield report
    finally:
        for bar in bars:
            bar.close()
    if not bars:
        say("already finished")


def recipes(name: str) -> list[Recipe]:
    """Return the phases of the recipe with this `name`, in order. Most have only one."""
    if name not in RECIPES:
        raise InputError(f"there is no recipe {name!r}; choose from {', '.join(RECIPES)}")
    phases = RECIPES[name]()
    return [phases] if isinstance(phases, Recipe) else phases
