"""`mf train`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from mf_core import InputError
from mf_core.plugins import hookimpl


@click.command()
@click.argument("recipe")
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The run's folder.")
@click.option("--steps", type=click.IntRange(min=1), help="Train for this many steps instead of the recipe's.")
@click.option("--seed", type=click.IntRange(min=0))
@click.option("--threads", default=1, show_default=True, type=click.IntRange(min=1))
def train(recipe: str, out: Path, steps: int | None, seed: int | None, threads: int) -> None:
    """Train an expert on synthetic data, or resume the run in --out."""
    import torch
    from tqdm import tqdm

    from . import _loop
    from ._recipes import RECIPES

    if recipe not in RECIPES:
        raise InputError(f"there is no recipe {recipe!r}; choose from {', '.join(RECIPES)}")
    chosen = RECIPES[recipe]()
    chosen = replace(chosen, steps=steps or chosen.steps, seed=chosen.seed if seed is None else seed)
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    with tqdm(total=chosen.steps, desc=recipe, unit="step", disable=None) as bar:

        def report(metrics: dict[str, Any]) -> None:
            bar.update(metrics["step"] - bar.n)
            if "validation" in metrics:
                errors = ", ".join(f"{name} {error:.4f}" for name, error in metrics["validation"].items())
                click.echo(f"step {metrics['step']}: {errors}", err=True)

        click.echo(_loop.train(chosen, out, report=report))


@hookimpl
def mf_commands() -> list[click.Command]:
    return [train]
