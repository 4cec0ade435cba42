"""Norms, their dual norms and their oracles."""
