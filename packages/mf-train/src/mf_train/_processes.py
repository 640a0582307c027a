"""The processes that share a run: one, or those that `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module

import torch
from torch import Tensor, distributed, nn

from mf_core import InputError
from mf_core.engine import resolve_device

PATIENCE = timedelta(hours=2)  # the others wait while the first validates and saves


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the first process validates and writes."""
        return self.rank == 0

    def wait(self) -> None:
        if self.size > 1:
            distributed.barrier()

    def total(self, tensor: Tensor) -> Tensor:
        """The sum over the processes, in place."""
        if self.size > 1:
            distributed.all_reduce(tensor)
        return tensor

    def sum_gradients(self, network: nn.Module) -> None:
        if self.size > 1:
            weights = list(network.parameters())
            flat = torch.cat([(torch.zeros_like(w) if w.grad is None else w.grad).flatten().float() for w in weights])
            for weight, gradient in zip(weights, self.total(flat).split([w.numel() for w in weights]), strict=True):
                weight.grad = gradient.view_as(weight).to(weight.dtype)


ALONE = Processes(torch.device("cpu"))


@contextmanager
def join(device: str) -> Iterator[Processes]:
    if not distributed.is_available() or not distributed.is_torchelastic_launched():
        yield Processes(resolve_device(device))
        return
    if str(device).startswith(("auto", "cuda")) and torch.cuda.is_available():
        if (card := int(os.environ["LOCAL_RANK"])) >= (cards := torch.cuda.device_count()):
            raise InputError(f"each process needs a GPU of its own; start at most {cards} on this machine")
        torch.cuda.set_device(card)  # before the trial of the device, which would open the first card
        device = f"cuda:{card}"
    chosen = resolve_device(device)
    # An optimiser imports this. Its default arguments would then hold the group, whose threads can abort the exit.
    import_module("torch.distributed.nn")
    distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo", timeout=PATIENCE)
    try:
        yield Processes(chosen, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
