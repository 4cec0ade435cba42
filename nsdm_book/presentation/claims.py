"""How a cell settles a claim of `book/claims/*.yml`, for the ledger to gather."""

from html import escape
from typing import Any

import numpy as np
from IPython.display import display

VERDICTS = ("proved", "corrected", "reproduced", "reproduced at a smaller scale", "not reproduced")


def claim(id: str, verdict: str, found: str) -> None:
    """Settle the claim `id`. `found` says what the cell found, in Markdown with `$maths$`.

    Call it after the checks that it reports, so that it is reached only if they pass. A reader sees
    nothing: the output is an empty element, which the site turns into a link from the ledger.
    Tag its cell `remove-input`, and the link leads to the nearest cell above.
    """
    if verdict not in VERDICTS:
        raise ValueError(f"the verdict on {id} must be one of {VERDICTS}, not {verdict!r}")
    if not found.strip():
        raise ValueError(f"say in a sentence what was found about {id}")
    fields = {"claim": id, "verdict": verdict, "found": " ".join(found.split())}
    data = " ".join(f'data-{name}="{escape(text)}"' for name, text in fields.items())
    display({"text/html": f"<span {data}></span>", "text/plain": f"{id}: {verdict}"}, raw=True)


def reproduced(condition: Any, smaller: bool = False) -> str:
    """The verdict on an experiment, from whether `condition` holds of this build's numbers.

    `smaller` says that our experiment is smaller than the source's.
    """
    holds = np.asarray(condition)
    if holds.dtype != bool or holds.size != 1:
        raise TypeError(f"the condition must be one truth value, not {condition!r}")
    if not holds.item():
        return "not reproduced"
    return "reproduced at a smaller scale" if smaller else "reproduced"
