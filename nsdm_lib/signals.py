"""Ctrl-C and SIGTERM, at moments when they lose nothing. Only the main thread gets signals."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

_held: list[Callable[[], Any]] = []


@contextmanager
def _handled(number: int, handler: Callable[..., Any] | None) -> Iterator[None]:
    if handler is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


@contextmanager
def interrupts_held() -> Iterator[None]:
    """Keep Ctrl-C back until leaving, or `deliver_interrupt`. A second one gets through."""
    handler: Any = None if torch.compiler.is_compiling() else signal.getsignal(signal.SIGINT)

    def hold(*arguments: Any) -> None:
        deliver_interrupt()
        _held.append(partial(handler, *arguments))

    outermost = callable(handler) and getattr(handler, "__module__", "") != __name__
    try:
        with _handled(signal.SIGINT, hold if outermost else None):
            yield
    finally:
        if outermost:
            deliver_interrupt()


def deliver_interrupt() -> None:
    """Let a Ctrl-C that was kept back happen here."""
    if _held and threading.current_thread() is threading.main_thread():
        _held.pop()()


def exit_on_sigterm() -> Any:
    """A context in which SIGTERM raises `SystemExit`, unless the program handles it itself."""
    unhandled = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    stop = (lambda number, _: sys.exit(128 + number)) if unhandled else None
    return _handled(signal.SIGTERM, stop)


def orphans_die() -> dict[str, Any]:
    """Options for joblib's processes, which make them end when this one does, even by a kill."""
    return {"initializer": _die_with, "initargs": (os.getpid(),)}


def _die_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":  # Elsewhere a launcher may stand between the two.
        threading.Thread(target=watch, daemon=True).start()
