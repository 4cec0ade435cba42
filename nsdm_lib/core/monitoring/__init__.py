"""Watching a training loop that is the user's own."""
