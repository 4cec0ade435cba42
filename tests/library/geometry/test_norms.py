"""The norms against NumPy, and the identities that tie each to its dual and its oracle."""

import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st

from nsdm_lib.geometry import Ball, flatten

NAMES = ["l2", "linf", "spectral"]
shapes = st.lists(st.lists(st.integers(1, 5), max_size=3).map(tuple), min_size=1, max_size=4)


def point(shapes, seed, dtype=torch.float64):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(shape, generator=generator, dtype=dtype) for shape in shapes]


def by_numpy(v, name):
    """(norm, dual norm)."""
    flat = flatten(v).numpy()
    if name == "l2":
        return np.linalg.norm(flat), np.linalg.norm(flat)
    if name == "linf":
        return np.linalg.norm(flat, np.inf), np.linalg.norm(flat, 1)
    matrices = [b.numpy().reshape(len(b), -1) if b.ndim > 1 else np.diag(b.reshape(-1)) for b in v]
    whole = scipy.linalg.block_diag(*matrices)
    return np.linalg.norm(whole, 2), np.linalg.norm(whole, "nuc")


@pytest.mark.parametrize("name", NAMES)
@given(shapes=shapes, seed=st.integers(0, 999))
def test_norm_and_dual_are_numpys(name, shapes, seed):
    v = point(shapes, seed)
    ball, flat = Ball(v, name).of_blocks, Ball(v, name)
    expected = pytest.approx(by_numpy(v, name), rel=1e-12)
    assert (ball.norm(v).item(), ball.dual(v).item()) == expected
    assert (flat.norm(flatten(v)).item(), flat.dual(flatten(v)).item()) == expected


@given(shapes=shapes, seed=st.integers(0, 999), data=st.data())
def test_oracle_is_the_best_point_of_any_product_ball(shapes, seed, data):
    v, rival = point(shapes, seed), point(shapes, seed + 1)
    ball = Ball(v, [data.draw(st.sampled_from(NAMES)) for _ in v]).of_blocks
    u = list(ball.oracle(v))
    best = (flatten(v) @ flatten(u)).item()
    assert ball.norm(u).item() == pytest.approx(1)
    assert best == pytest.approx(-ball.dual(v).item())
    assert best <= flatten(v) @ flatten(rival) / ball.norm(rival) + 1e-12


@pytest.mark.parametrize("shape", [(40, 40), (12, 90), (90, 12)])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.float64, 1e-10)])
def test_polar_factor_is_scipys_even_when_ill_conditioned(shape, dtype, error):
    left, _, right = torch.linalg.svd(point([shape], 0)[0], full_matrices=False)
    matrix = ((left * torch.logspace(0, -4, min(shape))) @ right).to(dtype)
    expected = scipy.linalg.polar(matrix.double().numpy())[0]
    found = -Ball([matrix], "spectral").oracle(matrix.flatten()).view(shape)
    np.testing.assert_allclose(found, expected, atol=error)


@pytest.mark.parametrize("size", [1, 300, 2**14 + 1, 2**16])
@pytest.mark.parametrize("scale", [0, 1e-40, 1e-20, 1e-11, 1, 1e9, 1e30])
def test_rows_have_their_own_lengths_at_any_scale(size, scale):
    rows = torch.randn(3, size, generator=torch.Generator().manual_seed(0))
    rows[1] *= scale
    expected = rows.double().norm(dim=1).float()
    torch.testing.assert_close(Ball([rows[0]], "l2").duals(rows), expected, rtol=1e-6, atol=0)


def test_euclidean_norm_keeps_its_digits_on_a_long_vector():
    v = [torch.full((10**7,), 0.3)]
    assert Ball(v, "l2").of_blocks.norm(v).item() == pytest.approx(0.3 * 10**3.5, rel=1e-6)
