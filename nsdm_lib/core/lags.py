"""The last few vectors of a run, kept in a ring, and their distances from each other."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from nsdm_lib.core.norms import CACHED_ENTRIES


def lagged_distances(
    norms: Callable[[Tensor], Tensor], ring: Tensor, steps: Tensor, lags: Sequence[int]
) -> Tensor:
    """‖v_t − v_{t−lag}‖ over (`steps`, `lags`), where v_t is row t mod its length of `ring`.

    `norms` measures each row of a matrix. It is given as many lags at once as the cache holds.
    """
    now = ring.index_select(0, steps % len(ring))
    rows = (steps - torch.tensor(lags, device=steps.device)[:, None]) % len(ring)
    found = [
        norms(ring.index_select(0, some.flatten()).view(-1, *now.shape).sub_(now).flatten(0, 1))
        for some in rows.split(max(1, CACHED_ENTRIES // now.numel()))
    ]
    return torch.cat(found).view_as(rows).T
