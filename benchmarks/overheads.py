"""What NSD's step costs beside Adam's, and what a Monitor without probes adds to a training step.

Run it as `python benchmarks/overheads.py`. It prints medians of CPU time on one thread, from
measurements that take turns, so that a busy machine slows both sides alike.
"""

import statistics
import time
from collections.abc import Callable
from timeit import Timer

import torch

from nsdm_lib import NSD, Monitor
from nsdm_lib.subjects.transformer import CharacterTransformer, next_character, zen_of_python

Step = Callable[[], object]


def compare(baseline: Step, other: Step, calls: int, rounds: int) -> str:
    """The baseline's time, and the other's as a multiple of it."""
    timers = [Timer(step, timer=time.process_time) for step in (baseline, other)]
    _, *pairs = [[timer.timeit(calls) / calls for timer in timers] for _ in range(rounds + 1)]
    seconds = statistics.median(first for first, _ in pairs)
    ratio = statistics.median(second / first for first, second in pairs)
    return f"{ratio:.2f} times {1000 * seconds:.1f} ms"


def training_step(norm: str, watched: bool, repeats: int, **sizes: int) -> Step:
    """One step of an ordinary loop, after enough of them to fill the monitor's lags."""
    problem = next_character(zen_of_python() * repeats, **sizes)
    optimizer = NSD(problem.model.parameters(), 1e-3, 0.5, norm)
    if watched:
        Monitor(problem.model, optimizer)

    def step() -> None:
        optimizer.zero_grad()
        problem.loss().backward()
        optimizer.step()

    Timer(step).timeit(8)
    return step


def main() -> None:
    torch.set_num_threads(1)
    for width, depth, calls, rounds in ((20, 2, 20, 15), (640, 6, 1, 3)):
        weights = list(CharacterTransformer(2, 2, width, depth).parameters())
        for weight in weights:
            weight.grad = torch.randn_like(weight)
        adam, size = torch.optim.Adam(weights, foreach=True), sum(map(torch.numel, weights))
        for norm in ("l2", "linf"):
            result = compare(adam.step, NSD(weights, 1e-3, 0.9, norm).step, calls, rounds)
            print(f"NSD over Adam, {size:,} parameters, {norm}: {result}")
    for calls, sizes in ((6, {"repeats": 1}), (1, {"repeats": 4, "width": 48, "depth": 2})):
        for norm in ("l2", "linf", "spectral"):
            plain, watched = (training_step(norm, on, **sizes) for on in (False, True))
            print(f"watched over unwatched, {sizes}, {norm}: {compare(plain, watched, calls, 9)}")


if __name__ == "__main__":
    main()
