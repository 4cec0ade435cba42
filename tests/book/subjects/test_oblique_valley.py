import numpy as np
import pytest
import torch

from nsdm_book.subjects.oblique_valley import ObliqueValley, random_valley


def test_in_two_dimensions_it_is_the_rotated_valley():
    wall, river = torch.tensor([[1.0, 1.0], [-1.0, 1.0]], dtype=torch.float64) / np.sqrt(2)
    valley = ObliqueValley(wall[None], river)
    assert valley.top_speed() == pytest.approx(np.sqrt(2))
    assert valley.late_speed([1, 3, 5, 7], 0.5, 60) == pytest.approx([1, 2 / 3, 1 / 2, 0])


def test_top_speed_equals_its_dual():
    # With one wall u it is the least ‖v − cu‖₁, which is reached where an entry vanishes.
    valley = random_valley(9, 1)
    u, v = valley.walls[0], valley.river
    assert valley.top_speed() == pytest.approx(min((v - c * u).abs().sum().item() for c in v / u))


def test_walls_and_river_are_orthonormal():
    valley = random_valley(6, 3)
    axes = torch.vstack([valley.walls, valley.river])
    np.testing.assert_allclose(axes @ axes.T, np.eye(4), atol=1e-12)


def test_a_valley_needs_room_for_its_river():
    with pytest.raises(ValueError, match="dimension must be"):
        random_valley(3, 3)
