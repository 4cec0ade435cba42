"""The Hessian's sharp subspace, and projections onto it, off it and onto a random one."""

import itertools

import numpy as np
import torch
from scipy.sparse.linalg import LinearOperator, eigsh
from torch import Tensor

from nsdm_book.subjects.variants import Filter
from nsdm_lib.checks import check_count
from nsdm_lib.curvature.hessian import Hessian
from nsdm_lib.sweeping.objective import Objective


def top_eigenpairs(objective: Objective, count: int) -> tuple[Tensor, Tensor]:
    """The Hessian's `count` largest eigenvalues, falling, and their eigenvectors as columns."""
    weights, size = objective.weights, len(objective.weights)
    if not 1 <= count < size:
        raise ValueError(f"count must lie in [1, {size - 1}], not {count}")
    hessian = Hessian(objective.problem.model, objective.problem.loss, objective.parameters)
    start = np.random.default_rng(0).standard_normal(size)
    operator = LinearOperator(
        (size, size), lambda v: hessian(weights.new_tensor(v.ravel())).cpu().numpy(), dtype=float
    )
    with hessian:
        values, vectors = eigsh(operator, count, which="LA", v0=start, tol=1e-3)
    return weights.new_tensor(values).flip(0), weights.new_tensor(vectors).flip(1)


def sharp(objective: Objective, dimensions: int, every: int) -> Filter:
    """The projection onto the top eigenvectors, which are found afresh at each `every`-th call."""
    check_count("every", every)
    calls, basis = itertools.count(), torch.empty(0)

    def project(v: Tensor) -> Tensor:
        nonlocal basis
        if next(calls) % every == 0:
            basis = top_eigenpairs(objective, dimensions)[1]
        return basis @ (v @ basis)

    return project


def complement(project: Filter) -> Filter:
    """The projection onto all that `project` leaves out."""
    return lambda v: v - project(v)


def random(objective: Objective, dimensions: int, seed: int) -> Filter:
    """The projection onto a fixed subspace, drawn uniformly."""
    draws = np.random.default_rng(seed).standard_normal((len(objective.weights), dimensions))
    basis = torch.linalg.qr(objective.weights.new_tensor(draws)).Q
    return lambda v: basis @ (v @ basis)
