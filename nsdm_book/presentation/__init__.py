"""Figures, sliders and proof helpers. Needs the `book` extra."""
