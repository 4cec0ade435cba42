"""A training step that a `Monitor` watches without probes, beside the same step unwatched."""

import copy
from collections.abc import Iterator
from functools import partial

import torch
from torch.nn.functional import cross_entropy

from benchmarks.timing import Row, Work, fastest, timed
from nsdm_book.subjects.resnets import resnet20
from nsdm_book.subjects.transformer import next_character, zen_of_python
from nsdm_lib import NSD, Monitor, Problem, teacher_student

TURNS = 31
TARGET = 1 / 1.05


def training_step(problem: Problem, kind: str, watched: bool) -> Work:
    """`kind` is "AdamW", or a norm for `NSD`."""
    problem = copy.deepcopy(problem)
    make = torch.optim.AdamW if kind == "AdamW" else partial(NSD, momentum=0.5, norm=kind)
    optimizer = make(problem.model.parameters(), 1e-3)
    monitor = Monitor(problem.model, optimizer) if watched else None

    def step(kept_alive: Monitor | None = monitor) -> float:
        optimizer.zero_grad()
        (loss := problem.loss()).backward()
        optimizer.step()
        return loss.item()

    return step


def row(name: str, problem: Problem, kind: str, calls: int) -> Row:
    _, threads = fastest([training_step(problem, kind, False)], calls)
    sides = [training_step(problem, kind, watched) for watched in (True, False)]
    for side in sides:
        timed(side, 8, threads)  # which fills the monitor's lags
    own, theirs = zip(
        *([timed(s, calls, threads) for s in sides] for _ in range(TURNS)), strict=True
    )
    assert [loss for _, loss in own] == [loss for _, loss in theirs]
    seconds = ([seconds for seconds, _ in side] for side in (own, theirs))
    target = 1 / 1.25 if kind == "spectral" else TARGET
    return Row(f"`Monitor`, {kind}", name, "no monitor", *seconds, target)


def rows() -> Iterator[Row]:
    torch.manual_seed(0)
    for count, side, mark, calls in ((128, 8, "", 3), (48, 32, "*", 1)):
        images, labels = torch.randn(count, 3, side, side), torch.randint(10, [count])
        problem = Problem(resnet20(), images, labels, cross_entropy)
        yield row(f"ResNet-20, {count} images of {side}×{side}{mark}", problem, "l2", calls)
    yield row("transformer of width 24", next_character(zen_of_python()), "l2", 39)  # 3 batches
    larger = next_character(zen_of_python() * 4, width=48, depth=2)
    for norm in ("l2", "spectral"):
        yield row("transformer of width 48", larger, norm, 4)
    for width, batch in (512, 2048), (1024, 256):  # The cost grows with the parameters alone.
        problem = teacher_student(batch, widths=(16, width, width, width, 1))
        size = sum(map(torch.numel, problem.model.parameters()))
        yield row(f"MLP of {size:,} parameters, {batch:,} samples", problem, "AdamW", 4)
