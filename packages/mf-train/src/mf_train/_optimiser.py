"""Muon for the hidden matrices and AdamW for the rest, with state that safetensors can hold."""

import torch
from torch import Tensor, nn

from mf_core._network import Network

from ._muon import Muon
from ._recipe import Recipe


class Optimiser:
    def __init__(self, network: Network, recipe: Recipe) -> None:
        head = network.decoder[-1]
        layers = [m for m in network.modules() if isinstance(m, nn.Linear) and m is not head and m.in_features > 1]
        matrices = [layer.weight for layer in layers]
        rest = [p for p in network.parameters() if all(p is not matrix for matrix in matrices)]
        self.parts: list[torch.optim.Optimizer] = [
            Muon(matrices, recipe.weight_decay),
            torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0.0, fused=True),
        ]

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
            states[int(number)].setdefault(int(parameter), {})[name] = tensor
        for part, state in zip(self.parts, states, strict=True):
            part.load_state_dict({**part.state_dict(), "state": state})
