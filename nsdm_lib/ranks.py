"""Training on several ranks: what a shard cannot know, and what the ranks' monitors share."""

import inspect
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import torch.distributed as dist
from torch import Tensor, nn
from torch.optim import Optimizer

PATIENCE = timedelta(minutes=10)  # after which a rank that does not answer is an error


def several() -> bool:
    """Whether this process is one of several ranks."""
    return dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1


def check_whole(parameters: Iterable[Tensor]) -> None:
    """Refuse parameters of which each rank holds only a piece."""
    for p in parameters if several() else ():
        if type(p) not in (Tensor, nn.Parameter) or hasattr(p, "_fsdp_flattened"):
            raise ValueError(
                "the parameters are sharded over ranks, and a norm or a Hessian needs them whole. "
                "Use DistributedDataParallel."
            )


def check_unsharded(optimizer: Optimizer) -> None:
    """Refuse to be made, on one of several ranks, for a part of another optimizer's parameters."""

    def count(each: Optimizer) -> int:
        return sum(len(group["params"]) for group in vars(each).get("param_groups", ()))

    for caller in inspect.stack(0) if several() else ():
        owner = caller.frame.f_locals.get("self")
        if isinstance(owner, Optimizer) and count(owner) > count(optimizer):
            raise ValueError(
                f"{type(owner).__name__} shards NSD over ranks, but its norm needs all parameters "
                'at once. Give each rank the whole optimizer, or use "linf" or "spectral".'
            )


class Ranks:
    """The mean over all ranks, if each has a monitor like this one and they train one model.

    The monitors find each other in the job's store, so one that is alone waits for nobody. They
    talk in a group of their own, which cannot get mixed up with the training's messages.
    """

    def __init__(self, kind: str) -> None:
        self._store = dist.PrefixStore("nsdm", dist.distributed_c10d._get_default_store())
        self._rank, self._size, self._kind = dist.get_rank(), dist.get_world_size(), kind
        self._group: Any = None
        self._store.set(f"{self._rank}", kind)

    def meet(self, gradient: Tensor) -> None:
        """Look for the others, once. They train one model if they all have this `gradient`."""
        keys, kind = [f"{rank}" for rank in range(self._size)], self._kind.encode()
        if kind and self._store.check(keys) and set(self._store.multi_get(keys)) == {kind}:
            meeting = self._store.add(f"meetings of {self._rank}", 1)
            store = dist.PrefixStore(f"group {meeting}", self._store)
            self._group = dist.ProcessGroupGloo(store, self._rank, self._size, PATIENCE)
            differs = (self.mean(gradient) - gradient).norm() > 1e-3 * gradient.norm()
            self._group = None if self.mean(differs.float()) else self._group
        self.leave()

    def leave(self) -> None:
        """Stop offering to meet."""
        if self._kind and dist.is_initialized():
            self._store.set(f"{self._rank}", "")
        self._kind = ""

    def mean(self, tensor: Tensor) -> Tensor:
        """Every rank must ask at the same point."""
        if self._group is None:
            return tensor
        total = tensor.to("cpu", copy=True)
        self._group.allreduce([total]).wait()
        return total.to(tensor.device) / self._size
