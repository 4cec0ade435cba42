"""Time `sweep` against a plain PyTorch loop that probes with the paper's 25 power steps.

Run `python benchmarks/sweep.py [SAMPLES [STEPS]]` on an idle machine. Times are on the clock, and
the sweep's includes starting its processes and compiling. The loop gets its best thread count.
"""

import copy
import os
import sys
import time

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from nsdm_lib import Problem, sweep, teacher_student

LR, MOMENTA, EVERY = 8e-3, [0, 0.5, 0.8, 0.9, 0.95, 0.99, 0.995, 0.999], 100


def plain_loop(problem: Problem, beta: float, steps: int) -> tuple[list[float], list[float]]:
    """One run's losses and top eigenvalues. It computes none of the ratios."""
    model = copy.deepcopy(problem.model)
    parameters, losses, tops = list(model.parameters()), [], []
    m = torch.zeros_like(parameters_to_vector(parameters))
    for step in range(steps):
        probing = step % EVERY == 0
        loss = problem.criterion(model(problem.inputs), problem.targets)
        g = parameters_to_vector(torch.autograd.grad(loss, parameters, create_graph=probing))
        if probing:
            v = torch.randn_like(g)
            for _ in range(25):
                blocks = torch.autograd.grad(g, parameters, v / v.norm(), retain_graph=True)
                v = torch.cat([block.flatten() for block in blocks])
            tops.append(v.norm().item())
        with torch.no_grad():
            m.lerp_(g, 1 - beta)
            vector_to_parameters(parameters_to_vector(parameters) - LR * m / m.norm(), parameters)
        losses.append(loss.item())
    return losses, tops


def main(samples: int = 512, steps: int = 20_000) -> None:
    """Print both times, after checking that the runs agree while rounding has not yet grown."""
    problem = teacher_student(samples)
    began = time.perf_counter()
    runs = sweep(problem, LR, MOMENTA, steps, every=EVERY, progress=False)
    ours = time.perf_counter() - began

    def seconds(threads: int, momenta: list[float], steps: int) -> float:
        torch.set_num_threads(threads)
        began = time.perf_counter()
        for beta in momenta:
            losses, tops = plain_loop(problem, beta, steps)
            run = runs.sel(momentum=beta)
            np.testing.assert_allclose(losses[:30], run.loss[:30], rtol=1e-3)
            np.testing.assert_allclose(tops[0], run.sharpness[0], rtol=2e-2)
        return time.perf_counter() - began

    threads = min({1, os.cpu_count() or 1}, key=lambda n: seconds(n, [0], min(steps, 500)))
    plain = seconds(threads, MOMENTA, steps)
    print(f"{len(MOMENTA)} momenta, {steps:,} steps, {samples:,} samples")
    print(f"  sweep {ours:.1f} s; loop on {threads} thread(s) {plain:.1f} s: {plain / ours:.1f}×")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
