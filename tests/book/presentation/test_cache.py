"""A cached result is reused for the same call and code, and for nothing else."""

from pathlib import Path

import pytest
import xarray as xr

from nsdm_book.presentation import cache
from nsdm_lib import sweep, teacher_student


@pytest.fixture
def results_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "FOLDER", tmp_path)

    def after(seed=0, lr=0.1):
        runs = cache.cached(sweep, teacher_student(8, seed), lr=lr, momenta=[0], steps=3, every=2)
        xr.testing.assert_equal(runs, sweep(teacher_student(8, seed), lr, [0], 3, every=2))
        return len(list(tmp_path.glob("*/*.nc")))

    return after


def test_only_the_same_call_is_reused(results_stored):
    counts = [results_stored(), results_stored(), results_stored(seed=1), results_stored(lr=0.2)]
    assert counts == [1, 1, 2, 3]


@pytest.mark.parametrize(("edited", "count"), [("polar.py", 2), ("monitor.py", 1)])
def test_an_edit_recomputes_only_what_depends_on_it(results_stored, monkeypatch, edited, count):
    results_stored()
    read = Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * (path.name == edited))
    assert results_stored() == count


def test_a_function_from_outside_the_library_is_refused():
    with pytest.raises(ValueError, match="function of nsdm_lib"):
        cache.cached(lambda: xr.Dataset())
