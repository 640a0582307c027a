"""The paper's AdamW, or Muon for the hidden matrices and AdamW for the rest, with state as flat tensors."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from mf_core import Network
from mf_core.base import orthogonalised

from ._recipe import Recipe

MOMENTUM = 0.95


class Optimiser:
    def __init__(self, network: Network, recipe: Recipe) -> None:
        self.parts = (_muon if recipe.optimiser == "muon" else _adamw)(network, recipe.weight_decay)

    def step(self, rate: float) -> None:
        for part in self.parts:
            for group in part.param_groups:
                group["lr"] = rate
            part.step()
            part.zero_grad()

    def state_dict(self) -> dict[str, Tensor]:
        return {
            f"{number}.{parameter}.{name}": tensor
            for number, part in enumerate(self.parts)
            for parameter, state in part.state_dict()["state"].items()
            for name, tensor in state.items()
        }

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        states: list[dict[int, dict[str, Tensor]]] = [{} for _ in self.parts]
        for key, tensor in tensors.items():
            number, parameter, name = key.split(".")
            weights = [weight for group in self.parts[int(number)].param_groups for weight in group["params"]]
            if tensor.ndim == 2:  # a state of an earlier release may have had fewer features
                tensor = pad(tensor, (0, weights[int(parameter)].shape[1] - tensor.shape[1]))
            states[int(number)].setdefault(int(parameter), {})[name] = tensor
        for part, state in zip(self.parts, states, strict=True):
            part.load_state_dict({**part.state_dict(), "state": state})


def _adamw(network: Network, weight_decay: float) -> list[torch.optim.Optimizer]:
    return [torch.optim.AdamW(network.parameters(), betas=(0.9, 0.999), weight_decay=weight_decay, fused=True)]


def _muon(network: Network, weight_decay: float) -> list[torch.optim.Optimizer]:
    head = network.decoder[-1]
    layers = [m for m in network.modules() if isinstance(m, nn.Linear) and m is not head and m.in_features > 1]
    matrices: list[Tensor] = [layer.weight for layer in layers]
    rest = [p for p in network.parameters() if all(p is not matrix for matrix in matrices)]
    return [Muon(matrices, weight_decay), torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0.0, fused=True)]


class Muon(torch.optim.Optimizer):
    """Muon in single precision, since torch's own uses bfloat16, which is slow on a CPU that lacks it.

    Updates are scaled to the size of AdamW's, so the two share a learning rate.
    """

    def __init__(self, matrices: list[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in group["params"]:
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                momentum.lerp_(matrix.grad, 1 - MOMENTUM)
                update = orthogonalised(matrix.grad.lerp(momentum, MOMENTUM), steps=5)
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(update, alpha=group["lr"] * 0.2 * max(matrix.shape) ** 0.5)
