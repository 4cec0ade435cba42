"""The streaming PCA simulator against the poster's update written with dense matrices."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ortho_group

from nsdm_book.subjects.pca import CovarianceStream, DataStream, simulate, simulation
from nsdm_book.subjects.pca.estimates import assert_agrees, mean

ROTATION = ortho_group.rvs(4, random_state=0)
SIGMA = ROTATION @ np.diag([4.0, 3, 2, 1]) @ ROTATION.T
STREAMS = {
    "signs": CovarianceStream(SIGMA),
    "gaussian": CovarianceStream(SIGMA, "gaussian"),
    "data": DataStream(5 + np.random.default_rng(0).exponential(size=(30, 4)) @ ROTATION),
}
STREAM, START = STREAMS["signs"], [1.0, -2, 0.5, 3]
each_stream = pytest.mark.parametrize("stream", STREAMS.values(), ids=STREAMS)


def samples(stream, seed, steps, runs):
    """What `simulate` draws for one block of runs, in the user's coordinates."""
    draws = stream.draw(np.random.default_rng(seed).spawn(1)[0], steps, runs)
    return stream.outward(draws.swapaxes(1, 2) * stream.scale)


@each_stream
@given(momentum=st.floats(0, 0.95), lr=st.floats(1e-6, 2e-3), seed=st.integers(0, 99))
def test_it_is_the_posters_update(stream, momentum, lr, seed):
    def schedule(step):
        return lr / (1 + step / 7)

    path = simulate(stream, START, schedule, momentum, steps=20, runs=3, seed=seed).values
    v = previous = np.array(START) / np.linalg.norm(START)
    for k, x in enumerate(samples(stream, seed, 20, 3)[:, 2]):
        gradient = (np.eye(4) - np.outer(v, v)) @ np.outer(x, x) @ v
        v, previous = v + momentum * (v - previous) + schedule(k) * gradient, v
        np.testing.assert_allclose(path[k + 1, 2], v, atol=1e-12)


@each_stream
def test_samples_have_the_streams_moments(stream):
    x = samples(stream, 0, 500, 100).reshape(-1, 4)
    assert_agrees(mean(x), 0)
    assert_agrees(mean(x[:, :, None] * x[:, None]), stream.covariance)
    squares = (x @ stream.eigenvectors) ** 2
    assert_agrees(mean(squares[:, [1]] * squares), stream.noise(1), bias=1e-9)


def test_random_signs_are_bounded():
    np.testing.assert_allclose((samples(STREAM, 0, 9, 7) ** 2).sum(axis=-1), np.trace(SIGMA))


@each_stream
def test_only_the_seed_decides_the_samples(stream, monkeypatch):
    def run(steps=700, **options):
        return simulate(stream, START, 1e-3, 0.5, steps=steps, runs=515, **options)

    path = run(every=50, workers=1)
    assert path.equals(run(every=50, workers=3))
    assert len(np.unique(path[-1, :, 0])) == 515
    assert not np.isin(path[-1], run(seed=1)[-1]).any()
    np.testing.assert_allclose(run(350, every=300), path.sel(step=[0, 300, 350]), atol=1e-14)
    monkeypatch.setattr(simulation, "CHUNK", 3 * 2**10)
    np.testing.assert_array_equal(run(every=50)[:, :512], path[:, :512])


def test_a_schedule_is_followed_across_chunks():
    path = simulate(STREAM, START, lambda k: 1e-3 * (k < 600), steps=900, runs=256, every=1)
    moved = (path.diff("step") != 0).any(("run", "component"))
    assert list(moved) == [True] * 600 + [False] * 300


def peak_memory(*args, **options):
    tracemalloc.start()
    simulate(*args, every=options["steps"], workers=1, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_memory_does_not_grow_with_the_steps():
    peaks = [peak_memory(STREAM, START, 1e-4, steps=n, runs=64) for n in (1, 4_000, 400_000)]
    assert peaks[2] < 1.1 * peaks[1]


def test_wide_data_needs_no_square_matrix():
    data = np.random.default_rng(0).normal(size=(5, 20_000))
    assert peak_memory(DataStream(data), data[0], 1e-6, steps=50) < 20e6  # Σ would take 3.2 GB


@pytest.mark.parametrize("size", [1e-200, 1, 1e200])
def test_each_run_can_have_a_start_of_any_length(size):
    starts = size * ROTATION
    path = simulate(STREAM, starts, 1e-3, steps=1, runs=4)
    np.testing.assert_allclose(path[0], ROTATION, atol=1e-14)
    np.testing.assert_array_equal(starts, size * ROTATION)


def test_a_run_that_diverges_says_so():
    with pytest.raises(FloatingPointError, match=r"run \d+ diverged .* lr=0.5 .* momentum=0.9"):
        simulate(STREAM, START, 0.5, 0.9, steps=10**9, runs=300, every=10**9)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"momentum": 1}, r"momentum .* \[0, 1\)"),
        ({"momentum": -0.1, "lr": np.ones_like}, "momentum"),
        ({"momentum": np.nan}, "momentum"),
        ({"lr": 0}, "lr must be positive"),
        ({"lr": [0.1, 0.2]}, "lr must be"),
        ({"lr": lambda k: 1e-3 - k}, "schedule"),
        ({"start": [0, 0, 0, 0]}, "zero vector"),
        ({"start": [1, 0]}, "4 components"),
        ({"start": [1, 0, np.nan, 0]}, "start holds a NaN"),
        ({"start": np.eye(4)}, "one vector"),
        ({"steps": 1e3}, "steps"),
        ({"runs": 0}, "runs"),
        ({"every": 0}, "every"),
        ({"seed": -1}, "seed"),
        ({"stream": SIGMA}, "CovarianceStream"),
    ],
)
def test_bad_settings_are_named(change, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        simulate(**{"stream": STREAM, "start": START, "lr": 1e-3, "steps": 5} | change)


@pytest.mark.parametrize(
    ("make", "arguments", "cause"),
    [
        (CovarianceStream, [[[2, 1], [0, 2]]], "not symmetric"),
        (CovarianceStream, [[[1, 2], [2, 1]]], "not positive definite"),
        (CovarianceStream, [np.outer(START, START)], "not positive definite"),
        (CovarianceStream, [[4, 3]], "square"),
        (CovarianceStream, [[[np.inf]]], "infinity"),
        (CovarianceStream, [1j * SIGMA], "real"),
        (CovarianceStream, [SIGMA, "uniform"], "law"),
        (DataStream, [np.ones((3, 2, 2))], "samples × features"),
        (DataStream, [np.ones((3, 2))], "no variance"),
    ],
)
def test_bad_streams_are_named(make, arguments, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        make(*arguments)
