"""What is read off a finished run: its half-period k*, the paper's B_t, and the onsets."""

import xarray as xr

from nsdm_lib.core.ratios import buffer_ratio


def tail(values: xr.DataArray, share: float = 0.5) -> xr.DataArray:
    """The last `share` of the steps or probes of `values`."""
    if not 0 < share <= 1:
        raise ValueError(f"share must be in (0, 1], not {share!r}")
    time = "step" if "step" in values.dims else "probe"
    return values.tail({time: max(1, round(share * values.sizes[time]))})


def half_period(runs: xr.Dataset, tie: float = 1e-3) -> xr.DataArray:
    """k* of Eq. 4: the lag whose flip ratio is nearest 1, on average over the late half.

    A gradient that reverses after k steps also reverses after 3k, so means within `tie` of the
    best count as equal, and the smallest lag wins. It is NaN for a run with no late ratios.
    """
    distance = abs(tail(runs.flip_ratio).mean("step") - 1)
    return runs.lag.where(distance <= distance.min("lag") + tie).min("lag").rename("half_period")


def buffer_equilibrium(runs: xr.Dataset, momentum: float | None = None) -> xr.DataArray:
    """The paper's B_t, which is the buffer ratio at each run's own half-period k*.

    A sweep knows its momenta. For a monitor's history, give `momentum`.
    """
    if momentum is None and "momentum" not in runs.variables:
        raise ValueError("these runs do not record their momentum; give it as `momentum`")
    beta = runs.momentum if momentum is None else momentum
    ratio = buffer_ratio(beta, runs.gradient_norm, runs.momentum_norm, half_period(runs))
    return ratio.rename("buffer_equilibrium")


def onset(
    ratio: xr.DataArray, band: tuple[float, float] = (0.85, 1.15), after: int = 50
) -> xr.DataArray:
    """The first probed step from `after` on at which `ratio` is in `band`, or NaN if there is none.

    On `runs.sharpness_ratio` this is the paper's t_sat, which momentum can set off while nothing
    oscillates. On `runs.stability_ratio` it allows for momentum.
    """
    if not ratio.sizes.get("probe"):
        raise ValueError("an onset needs a ratio over `probe`, and this one has no probes")
    inside = (ratio >= band[0]) & (ratio <= band[1]) & (ratio.probe >= after)
    return ratio.probe.where(inside).min("probe").rename("onset")
