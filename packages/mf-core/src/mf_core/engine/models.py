"""What `model=` and `device=` mean."""

import os
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import torch

from ..base import Arrays, Expert, InputError, Run, Solutions, Spec, check_seed, checksum, first_line, isolated, warn
from ..experts.general.expert import GENERAL, GENERAL_SPECS
from ..experts.paper.expert import PAPER
from ..experts.paper.published import holds_published, published_experts
from ..experts.ratings.expert import RATINGS
from ..experts.series.expert import SERIES
from ..network.attention import explain_kernel
from ..network.checkpoint import MODEL, load_checkpoint
from ..network.config import NetworkConfig
from ..plugins import Settings

WEIGHTS = Path(__file__).parents[1] / "weights"
SPECS = *GENERAL_SPECS, RATINGS, SERIES, PAPER
PRESETS = {"compact": (GENERAL, RATINGS), "impute": (GENERAL,), "recsys": (RATINGS,)}  # of the shipped weights
NAMES = (*PRESETS, "draft", "published")


@dataclass(frozen=True)
class Model:
    """Experts to be blended, by name. `load_model` makes one."""

    experts: dict[str, Expert]
    as_in_the_paper: bool = False  # the blend is one weight, fitted on cells that the experts see; no row is shrunk
    for_sparse: dict[str, Expert] | None = None  # in place of `experts`, on a sparse grid
    name: str | None = None  # if it was loaded as "draft" or as one of the presets

    @property
    def is_standard(self) -> bool:
        """Whether it is the default or its drafts, which leave each task to whatever method suits it."""
        return self.name in ("compact", "draft")

    @cached_property
    def checksum(self) -> str:
        """The checksum of the experts' pre-trained weights."""
        experts = self.experts.items()
        return checksum({f"{n}/{key}": value.cpu() for n, e in experts for key, value in e.parameters().items()})


@dataclass(frozen=True)
class SavedFit:
    """What a fit solved for, and the checksum of the weights that it was made with."""

    checksum: str
    arrays: dict[str, Arrays]


ModelSpec = str | os.PathLike[str] | Model


@isolated
def load_model(model: ModelSpec = "compact") -> Model:
    """Return the model that `model` names, loaded once so that it can be passed to many calls.

    "compact" blends the shipped experts; "impute" and "recsys" are each one of them alone. "draft" runs no network.
    "published" downloads the paper authors' weights. A path names a checkpoint, or a folder of the published files.
    """
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"model must be a name, a path or a loaded model, got {type(model).__name__}")
    if model == "draft":
        return Model({"draft": GENERAL.load(None)}, for_sparse={"draft": RATINGS.load(None)}, name="draft")
    if model in PRESETS:
        return Model({spec.name: _shipped(spec) for spec in PRESETS[str(model)]}, name=str(model))
    if model == "published":
        return Model(published_experts(None), as_in_the_paper=True)
    path = Path(model)
    if holds_published(path):
        return Model(published_experts(path), as_in_the_paper=True)
    if path.is_dir():
        path /= MODEL
    if not path.exists():
        raise InputError(f"model {str(model)!r} is neither a checkpoint nor one of {', '.join(NAMES)}")
    spec, expert = _from_checkpoint(path)
    return Model({spec.name: expert}, as_in_the_paper=spec is PAPER)


def _from_checkpoint(path: Path) -> tuple[Spec, Expert]:
    checkpoint = load_checkpoint(path)
    for spec in SPECS:
        if spec.features == checkpoint.features:
            return spec, spec.load(checkpoint.network)
    raise InputError(f"{path} was trained on features {checkpoint.features!r}, which this release does not have")


def with_series(model: Model) -> Model:
    """Return the model for rows in time: its own experts, and the shipped series expert unless it has one."""
    if SERIES.name in model.experts:
        return model
    series = SERIES.load(None) if "draft" in model.experts else _shipped(SERIES)
    return replace(model, experts={**model.experts, SERIES.name: series})


@cache
def _shipped(spec: Spec) -> Expert:
    return _from_checkpoint(WEIGHTS / f"{spec.name}.safetensors")[1]


def findable(model: Any) -> Any:
    """Return the model with any path made absolute, so that it holds in another working directory."""
    return str(Path(model).absolute()) if isinstance(model, str | os.PathLike) and model not in NAMES else model


def prepare(settings: Settings, saved: SavedFit | None = None) -> tuple[Model, Run]:
    """Return the model, and how to fit it: from what was saved, if that belongs to these weights."""
    model = load_model(settings.model)
    if saved and saved.checksum != model.checksum:
        warn("the model's weights have changed, so this fit is redone and its answers may differ; save it again")
        saved = None
    solved = Solutions(dict(saved.arrays) if saved else {})
    return model, Run(resolve_device(settings.device), check_seed(settings.seed), solved)


def check_no_network(settings: Settings, task: str) -> None:
    """Check `model` and `device` for a `task` in which no network runs, and refuse weights that would go unused."""
    resolve_device(settings.device)
    if not load_model(settings.model).is_standard:
        raise InputError(f"no network runs for {task}, so the model that was named would have no effect; leave it out")


@isolated
def resolve_device(device: str | torch.device) -> torch.device:
    """Return the device on which networks will run. The drafts always run on the CPU."""
    chosen = ("cuda" if torch.cuda.is_available() else "cpu") if device == "auto" else device
    try:
        trial = torch.ones(1, 1, device=chosen)
        return (trial @ trial).cpu().to(chosen).device  # a card can be listed, and have no kernels in this build
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        if device != "auto":
            raise InputError(f"device {device!r} is not available here; use 'auto' or 'cpu'") from error
        warn(f"the GPU does not work ({first_line(error)}), so the CPU is used; device='cpu' skips the trial")
        return torch.device("cpu")


def describe_hardware(device: str = "auto") -> dict[str, str]:
    """Return where the shipped networks would run and with which attention kernel, each with its reason."""
    chosen, config = resolve_device(device), NetworkConfig.compact()
    if chosen.type == "cuda":
        reason = torch.cuda.get_device_name(chosen)
    elif torch.cuda.is_available():
        reason = "the GPU does not work" if device == "auto" else "as asked"
    else:
        reason = "no GPU was found" if torch.backends.cuda.is_built() else f"torch {torch.__version__} has no CUDA"
    kernel, why = explain_kernel(chosen, torch.float32, config.width // config.heads)
    return {"device": f"{chosen} ({reason})", "attention": f"{kernel} ({why})"}
