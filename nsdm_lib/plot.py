"""The short way to the diagnostics' figure. It needs matplotlib, which `nsdm_lib` does not."""

from nsdm_lib.presentation.figures.diagnostics import four_panels

__all__ = ["four_panels"]
