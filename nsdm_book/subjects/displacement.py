"""What the displacement D_τ shows: an oscillation at short lags, and a drift at long ones."""

import numpy as np
import xarray as xr

SHORT, LONG = 128, 1024  # lags beyond the buffer's memory, up to β = 0.99


def dips(displacement: xr.DataArray) -> xr.DataArray:
    """Whether D_τ lies below both its neighbours at each of the lags τ = 2, 4 and 6."""
    even, before, after = (
        displacement.sel(tau=[2 + shift, 4 + shift, 6 + shift]).drop_vars("tau")
        for shift in (0, -1, 1)
    )
    return ((even < before) & (even < after)).all("tau")


def growth_exponent(displacement: xr.DataArray) -> xr.DataArray:
    """The p for which D_τ grows as τ^p, from the lag `SHORT` to the lag `LONG`."""
    short, long = (displacement.sel(tau=tau, drop=True) for tau in (SHORT, LONG))
    return np.log(long / short) / np.log(LONG / SHORT)
