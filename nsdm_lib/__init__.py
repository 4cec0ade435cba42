"""Normalised steepest descent with momentum, and its diagnostics at the edge of stability."""
