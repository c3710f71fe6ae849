"""Where training runs: a CPU or a GPU, alone or as one of `torchrun`'s processes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta

import torch

# Its functions' defaults capture the process group, if PyTorch first imports it once there is one.
# That group's threads would then outlive its destruction, and abort the process as Python exits.
import torch.distributed.nn
from torch import Tensor, distributed, nn

from heagg.errors import InputError


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    rank: int = 0
    processes: int = 1
    loaders: int = 0  # processes that prepare batches ahead of this one
    compiles: bool = False  # whether a backbone goes through torch.compile

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def leads(self) -> bool:
        """Whether this is the one process that writes files and reports."""
        return self.rank == 0

    @property
    def precision(self) -> torch.dtype:
        if not self.on_gpu:
            return torch.float32
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16

    def autocast(self) -> torch.autocast:
        half = self.precision if self.on_gpu else None
        return torch.autocast(self.device.type, half, enabled=self.on_gpu)

    def place(self, module: nn.Module) -> None:
        module.to(self.device)
        for layer in module.modules():
            if isinstance(layer, nn.Conv2d):  # crops come channels last, as tensor cores want
                layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)

    def synchronised(self, module: nn.Module) -> nn.Module:
        """`module`, with its gradients averaged over the processes."""
        if self.processes == 1:
            return module
        # A static graph also allows for a head with parameters that the loss never reaches.
        return nn.parallel.DistributedDataParallel(module, static_graph=True)

    def mean(self, value: Tensor) -> float:
        """Average over the processes, so that they all take the same decisions."""
        total = value.detach().to(self.device, copy=True)
        if self.processes > 1:
            distributed.all_reduce(total)
        return total.item() / self.processes

    def wait_for_all(self) -> None:
        if self.processes > 1:
            distributed.barrier()


CPU = Hardware(torch.device("cpu"))


def best_hardware() -> Hardware:
    """A GPU if PyTorch can use one, for one process whose data is in memory."""
    return Hardware(torch.device("cuda")) if torch.cuda.is_available() else CPU


@contextmanager
def open_hardware(
    device: str = "auto", loaders: int | None = None, compiles: bool = False
) -> Iterator[Hardware]:
    """Choose `cpu`, `cuda` or (`auto`) the better, and join the other `torchrun` processes."""
    # A card is counted even if its driver is too old for this PyTorch.
    gpus = torch.cuda.device_count() if device != "cpu" and torch.cuda.is_available() else 0
    place = torch.device("cpu")
    if device == "cuda" or (device == "auto" and gpus):
        index = int(os.environ.get("LOCAL_RANK", 0))
        if index >= gpus:
            raise InputError(
                f"GPU {index} is needed, but PyTorch can use {gpus} GPUs",
                "start one process for each GPU, or pass --device cpu",
            )
        place = torch.device("cuda", index)
        torch.cuda.set_device(place)
        torch.backends.cudnn.benchmark = True  # every batch has the same shape
    if loaders is None:
        loaders = min(8, (os.cpu_count() or 1) // gpus) if place.type == "cuda" else 0
    hardware = Hardware(place, loaders=loaders, compiles=compiles)
    if joins := int(os.environ.get("WORLD_SIZE", 1)) > 1:
        # The others wait while the leader aligns or describes the photos, which can take hours.
        backend = "nccl" if hardware.on_gpu else "gloo"
        distributed.init_process_group(backend, timeout=timedelta(days=1))
        rank, processes = distributed.get_rank(), distributed.get_world_size()
        hardware = replace(hardware, rank=rank, processes=processes)
    try:
        yield hardware
    except torch.OutOfMemoryError:
        raise InputError(
            f"the device {place} ran out of memory", "free some of it, or lower --batch or --size"
        ) from None
    finally:
        if joins:
            distributed.destroy_process_group()
