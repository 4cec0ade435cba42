"""A chapter's recorded runs, and the notes that mark a figure as recorded or live."""

from html import escape

import xarray as xr
from IPython.display import display

from nsdm_book.presentation.markup import inline_html, span
from nsdm_book.subjects.opening import check_current
from nsdm_book.subjects.recording import load, locate, settings

COUNTS = ("samples", "sizes", "images", "steps", "epochs", "seeds")  # the settings of a scale


def current(name: str, scale: str = "book") -> xr.Dataset:
    """A recording, once its first steps have been run again and have come out the same."""
    recorded = load(name, scale, locate(name, scale).parent)
    check_current(recorded)
    return recorded


def recorded_note(recorded: xr.Dataset) -> None:
    """Display where a recorded run came from. It goes directly under the run's figure."""
    facts = recorded.attrs
    if "recording_format" not in facts:
        raise ValueError("this dataset was not recorded; `recording.load` returns one that was")
    scale, command, commit, machine = (
        escape(facts[key]) for key in ("scale", "command", "commit", "machine")
    )
    if "method" in facts:  # The command did not make it, and did not count its cost.
        how = f"{escape(facts['method'])} <code>{command}</code> runs it again"
        where = machine
    else:
        cpu, wall = (duration_text(facts[key]) for key in ("cpu_seconds", "wall_seconds"))
        how = f"by <code>{command}</code>"
        where = f"{machine}; {cpu} of CPU time in {wall} on the clock"
    html = (
        f'<details class="recorded-note"{" open" * ("method" in facts)}><summary>'
        f"<strong>Recorded run</strong>{_counts(settings(recorded))}</summary>"
        f"At the scale “{scale}”, {how}. Commit <code>{commit}</code>; {where}.</details>"
    )
    display({"text/html": html, "text/plain": f"Recorded by {facts['command']}"}, raw=True)


def live_note(scale: str) -> None:
    """Display, under an experiment's figure, that it ran with the page, and at what `scale`."""
    html = f'<p class="recorded-note"><strong>Live run</strong>: {inline_html(scale)}</p>'
    display({"text/html": html, "text/plain": f"Live run: {scale}"}, raw=True)


def _counts(chosen: dict) -> str:
    """Such as ": 4,096 samples, 5 seeds". A list of seeds counts, and one of sizes has a range."""
    parts = []
    for name in (name for name in COUNTS if name in chosen):
        value = chosen[name]
        value = len(value) if name == "seeds" and isinstance(value, list) else value
        parts.append(f"{span(value, ',d')} {name.replace('sizes', 'samples')}")
    return ": " + ", ".join(parts) if parts else ""


def duration_text(seconds: float) -> str:
    """A duration in seconds, minutes or hours, whichever reads best."""
    if seconds < 100:
        return f"{seconds:.0f}\u00a0s"
    return f"{seconds / 60:.0f}\u00a0min" if seconds < 7200 else f"{seconds / 3600:.1f}\u00a0h"
