"""Two ranks on the CPU. This file is also the program that each of them runs."""

import copy
import json
import os
import subprocess
import sys
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.nn.functional import mse_loss
from torch.nn.parallel import DistributedDataParallel

from nsdm_lib import NSD, Monitor, sharpness

STEPS = 4


def problem():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))
    model.register_buffer("shared", torch.ones(1))  # which each forward pass broadcasts
    return model, torch.randn(16, 3), torch.randn(16, 2)


def watched(model, own, probed, watching=True):
    optimizer = NSD(model.parameters(), 0.1, 0.5)
    monitor = Monitor(model, optimizer, probed, every=2) if watching else None
    for _ in range(STEPS):
        optimizer.zero_grad()
        own().backward()
        optimizer.step()
    if monitor is None:
        return None
    return [monitor.history()[name].values.tolist() for name in ("sharpness", "stability_ratio")]


def refusal(work):
    try:
        work()
    except ValueError as error:
        return str(error)
    return "no refusal"


def one_rank(rank, meeting):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.optim import ZeroRedundancyOptimizer

    dist.init_process_group("gloo", meeting, timedelta(seconds=120), 2, rank)
    model, x, y = problem()

    def case(rows, *, wrapped=True, watching=True):
        net = copy.deepcopy(model)
        net = DistributedDataParallel(net) if wrapped else net

        def loss(rows=slice(rank, None, 2)):
            return mse_loss(net(x[rows]), y[rows])

        return watched(net, loss, lambda: loss(rows), watching)

    def zero(norm):
        net = copy.deepcopy(model)
        optimizer = ZeroRedundancyOptimizer(net.parameters(), NSD, lr=0.1, norm=norm)
        mse_loss(net(x), y).backward()
        optimizer.step()
        return torch.linalg.svdvals(net[0].weight - model[0].weight).tolist()

    def talking():
        dist.all_reduce(torch.ones(1))
        return mse_loss(model(x), y)

    sharded = fully_shard(copy.deepcopy(model), mesh=init_device_mesh("cpu", (2,)))
    mse_loss(sharded(x), y).backward()
    found = {
        "alone": case(slice(None), watching=rank == 0),
        "shards": case(slice(rank, None, 2)),
        "whole": case(slice(None)),
        "apart": case(slice(rank, None, 2), wrapped=False),
        "ZeRO": refusal(lambda: zero("l2")),
        "ZeRO, spectral": zero("spectral"),
        "talking": refusal(lambda: sharpness(model, talking)) if rank == 0 else None,
        "sharded": [
            refusal(lambda: NSD(sharded.parameters(), 0.1).step()),
            refusal(lambda: Monitor(sharded, torch.optim.SGD(sharded.parameters()))),
            refusal(lambda: sharpness(sharded, lambda: mse_loss(sharded(x), y))),
        ],
    }
    dist.barrier()
    dist.destroy_process_group()
    print(json.dumps(found))


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    meeting = (tmp_path_factory.mktemp("ranks") / "meeting").as_uri()
    env = os.environ | {
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
    commands = ([sys.executable, __file__, str(rank), meeting] for rank in range(2))
    processes = [subprocess.Popen(c, env=env, stdout=subprocess.PIPE, text=True) for c in commands]
    try:
        return [json.loads(p.communicate(timeout=300)[0].splitlines()[-1]) for p in processes]
    finally:
        for process in processes:
            process.kill()


def in_one_process(rows):
    model, x, y = problem()

    def loss():
        return mse_loss(model(x[rows]), y[rows])

    return [pytest.approx(values, rel=1e-4) for values in watched(model, loss, loss)]


@pytest.mark.parametrize("case", ["shards", "whole"])
def test_monitors_on_every_rank_find_the_whole_batchs_sharpness(ranks, case):
    assert ranks[0][case] == ranks[1][case] == in_one_process(slice(None))


def test_a_monitor_on_one_rank_alone_waits_for_nobody(ranks):
    assert ranks[0]["alone"] == in_one_process(slice(None))
    assert "must not wait for other ranks" in ranks[0]["talking"]


def test_ranks_that_train_models_of_their_own_are_not_averaged(ranks):
    for rank, found in enumerate(ranks):
        assert found["apart"] == in_one_process(slice(rank, None, 2))


def test_sharding_is_right_or_refused(ranks):
    for found in ranks:
        assert "ZeroRedundancyOptimizer shards NSD" in found["ZeRO"]
        assert found["ZeRO, spectral"] == pytest.approx([0.1] * 3, rel=1e-4)
        assert ["are sharded" in message for message in found["sharded"]] == [True] * 3


if __name__ == "__main__":
    one_rank(int(sys.argv[1]), sys.argv[2])
