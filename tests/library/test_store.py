"""No flipped bit and no lost byte of a stored file goes unnoticed."""

import numpy as np
import pytest
import torch
import xarray as xr

from nsdm_lib import CheckpointError
from nsdm_lib.store import SEAL, read_dataset, read_tensors, write_dataset, write_tensors

DATASET = xr.Dataset({"loss": ("step", np.arange(50.0))}, attrs={"name": "a run"})


def damaged(path, count, stop=None):
    """Damage the file in `count` ways, one at a time."""
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for place, bit in random.integers([len(whole[:stop]), 8], size=(count, 2)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << bit]) + whole[place + 1 :])
        yield
    path.write_bytes(whole[: len(whole) // 2])
    yield


def test_a_dataset_is_plain_netcdf_and_damage_names_it(tmp_path):
    write_dataset(DATASET, path := tmp_path / "run.nc")
    xr.testing.assert_identical(read_dataset(path), DATASET)
    xr.testing.assert_identical(xr.load_dataset(path), DATASET)
    for _ in damaged(path, 400, stop=-32 - len(SEAL)):
        with pytest.raises(CheckpointError, match=r"run\.nc is damaged"):
            read_dataset(path)


def test_damage_to_tensors_or_their_header_names_the_file(tmp_path):
    write_tensors(path := tmp_path / "state", 2, {"step": 7}, {"weights": torch.arange(9.0)})
    version, header, tensors = read_tensors(path, [2])
    assert (version, header, tensors["weights"].tolist()) == (2, {"step": 7}, list(range(9)))
    whole = path.read_bytes()
    for place, bit in np.ndindex(len(whole), 8):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << bit]) + whole[place + 1 :])
        with pytest.raises(CheckpointError, match=r"state (is damaged|has format)"):
            read_tensors(path, [0, 1, 2])


def test_a_stored_file_has_the_usual_permissions(tmp_path):
    write_tensors(tmp_path / "stored", 1, {}, {})
    (tmp_path / "plain").touch()
    assert (tmp_path / "stored").stat().st_mode == (tmp_path / "plain").stat().st_mode
