"""Eq. 1 and its diagnostics, for any PyTorch model. Imports no other layer."""
