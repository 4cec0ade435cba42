"""Join labelled results along a new dimension."""

from collections.abc import Callable, Sequence

import xarray as xr


def over(name: str, labels: Sequence, compute: Callable) -> xr.Dataset:
    """`compute(label)` for each label, joined along the new dimension `name`."""
    return stacked(name, labels, [compute(label) for label in labels])


def stacked(name: str, labels: Sequence, parts: Sequence) -> xr.Dataset:
    """Labelled `parts`, joined along the new dimension `name`, with NaN where one has no entry."""
    datasets = [part.to_dataset() if isinstance(part, xr.DataArray) else part for part in parts]
    return xr.concat(datasets, name, join="outer").assign_coords({name: list(labels)})
