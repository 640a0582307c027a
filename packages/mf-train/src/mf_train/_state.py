"""Everything that a run needs to go on exactly where it stopped, and the folder that holds it."""

import copy
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import Tensor
from torch.nn.functional import pad

from mf_core import InputError, Network, NetworkConfig
from mf_core.base import checksum, read_tensors, write_tensors
from mf_core.network import MODEL, load_checkpoint

from ._optimiser import Optimiser
from ._recipe import Errors, Recipe

KIND, VERSION = "matrixformer-training-state", 1
STATE = "state.safetensors"
Report = Callable[[dict[str, Any]], None]
FEATURE_WEIGHTS = "features.0.weight"


@dataclass
class Progress:
    step: int = 0
    core_seconds: float = 0.0  # of processor time, over all processes
    best: float | None = None  # the score of the checkpoint that is kept
    initial: Errors = field(default_factory=dict)  # if the selection compares with the starting weights
    lineage: list[dict[str, Any]] = field(default_factory=list)  # of the weights that the run began with
    parent: str | None = None  # their checksum


class State:
    """Resumed if `out` holds one; else begun from `warm_start`, or from the recipe's seed."""

    def __init__(self, recipe: Recipe, out: Path, warm_start: Path | None, device: torch.device) -> None:
        self.recipe = recipe
        self.path = out / STATE
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(recipe.seed % 2**64)
            self.network = Network(recipe.network)
        self.progress = Progress() if warm_start is None else self._inherit(warm_start)
        self.network.to(device).execution = recipe.execution
        if recipe.bf16_parameters:  # not the buffers: rounded borders would coincide
            for weight in self.network.parameters():
                weight.data = weight.data.bfloat16()
        self.average = copy.deepcopy(self.network) if recipe.averaging else self.network
        self.optimiser = Optimiser(self.network, recipe)
        if self.path.exists():
            self._restore()
        elif (out / MODEL).exists():
            raise InputError(f"{out} holds a model but no state of this run; choose a new --out")

    @property
    def identity(self) -> dict[str, Any]:
        """What a resumed run must share with the one that stopped."""
        recipe = self.recipe
        return {
            "recipe": recipe.name,
            "seed": recipe.seed,
            "steps": recipe.steps,
            "batches": recipe.batches,
            "learning_rate": recipe.schedule.peak,
        }

    def save(self) -> None:
        tensors = {f"{name}/{key}": value for name, part in self._parts() for key, value in part.state_dict().items()}
        write_tensors(self.path, KIND, VERSION, {"recipe": self.identity, "progress": asdict(self.progress)}, tensors)

    def _parts(self) -> list[tuple[str, Network | Optimiser]]:
        average = [("average", self.average)] if self.recipe.averaging else []
        return [("network", self.network), *average, ("optimiser", self.optimiser)]

    def _inherit(self, path: Path) -> Progress:
        parent = load_checkpoint(path)
        if not _leads_to(parent.network.config, self.recipe.network):
            raise InputError(f"{path} is not the kind of network that {self.recipe.name} trains; choose another --init")
        weights = parent.network.state_dict()
        self.network.load_state_dict(_widened(weights, self.network.state_dict()))
        return Progress(lineage=parent.lineage or [{"recipe": "unknown"}], parent=checksum(weights))

    def _restore(self) -> None:
        header, tensors = read_tensors(self.path, KIND, VERSION)
        try:
            stored = dict(header["recipe"])
            progress = Progress(**header["progress"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{self.path} is damaged: its progress cannot be read") from error
        other = f"{self.path.parent} holds another run"
        for name, value in self.identity.items():
            if stored.get(name, value) != value:
                raise InputError(f"{other}, with {name} {stored[name]}; repeat its options, or choose a new --out")
        if self.progress.parent not in (None, progress.parent):
            raise InputError(f"{other}, begun from other weights; resume it without --init, or choose a new --out")
        try:
            for name, part in self._parts():
                prefix = f"{name}/"
                own = {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}
                part.load_state_dict(_widened(own, part.state_dict()))
        except (IndexError, RuntimeError, ValueError) as error:
            raise InputError(f"{other}, with a different network or optimiser; choose a new --out") from error
        self.progress = progress


@contextmanager
def claim(out: Path) -> Iterator[None]:
    """Keep other runs out of the folder, and remove the half-written files of one that was killed."""
    out.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(out / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"another run is writing to {out}; stop it, or choose a new --out") from error
    with held:
        for name in (STATE, MODEL):
            for scratch in out.glob(f".{'[0-9a-f]' * 8}.{name}"):
                scratch.unlink()
        yield


@contextmanager
def metrics_log(out: Path, step: int, tensorboard: bool) -> Iterator[Report]:
    with ExitStack() as stack:
        file = stack.enter_context((out / "metrics.jsonl").open("ab+", buffering=0))
        file.seek(0)
        lines = file.read().splitlines(keepends=True) if step else []
        file.truncate(sum(map(len, takewhile(lambda line: _precedes(line, step), lines))))
        board = stack.enter_context(summary_writer()(out / "tensorboard", purge_step=step + 1)) if tensorboard else None

        def record(metrics: dict[str, Any]) -> None:
            file.write(json.dumps(metrics).encode() + b"\n")
            if board is not None:
                errors = {f"validation/{suite}": error for suite, error in metrics.get("validation", {}).items()}
                for name, value in (metrics | errors).items():
                    if isinstance(value, float):
                        board.add_scalar(name, value, metrics["step"])

        yield record


def summary_writer() -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError as error:
        raise InputError("TensorBoard is not installed: pip install tensorboard") from error
    return SummaryWriter


def _precedes(line: bytes, step: int) -> bool:
    try:
        return line.endswith(b"\n") and json.loads(line)["step"] <= step
    except (KeyError, TypeError, ValueError):
        return False


def _leads_to(old: NetworkConfig, new: NetworkConfig) -> bool:
    """Tell whether one network can go on as the other. It may have had fewer features, and attended otherwise."""
    alike = replace(old, features=new.features, key_rows=new.key_rows, gaps_only=new.gaps_only)
    return old.features <= new.features and alike == new


def _widened(tensors: Mapping[str, Tensor], like: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Give the features that were added since zero weights, so that the network starts with its old answers."""
    return {
        name: pad(old, (0, max(0, like[name].shape[1] - old.shape[1]))) if name == FEATURE_WEIGHTS else old
        for name, old in tensors.items()
    }
