"""`NSD` against trajectories that were computed with mpmath alone."""

import math

import pytest
import torch

from nsdm_lib import NSD

NORM = {"NormGD": "l2", "NormGD-M": "l2", "SignGD": "linf", "Signum": "linf"}
LOSS = {
    "valley": lambda x, y, L, b: L * x**2 / 2 - b * y,
    "rotated": lambda x, y, L, b: L * (x + y) ** 2 / 4 - b * (y - x) / math.sqrt(2),
}


def test_nsd_follows_every_reference_trajectory(reference):
    for entry in reference("trajectory"):
        given, expected = entry["inputs"], entry["values"]["theta_after_steps"]
        L, b, eta, beta = (float(given[name]) for name in ("L", "b", "eta", "beta"))
        theta = [torch.tensor(float(c), dtype=torch.float64) for c in given["theta0"]]
        optimizer = NSD([c.requires_grad_() for c in theta], eta, beta, NORM[given["optimizer"]])
        found = {}
        for step in range(1, 51):
            optimizer.zero_grad()
            LOSS[given["loss"]](*theta, L, b).backward()
            optimizer.step()
            found[str(step)] = [c.item() for c in theta]
        for step, point in expected.items():
            assert found[step] == pytest.approx([float(c) for c in point], abs=1e-11), entry["id"]
