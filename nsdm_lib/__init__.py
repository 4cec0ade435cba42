"""Normalised steepest descent with momentum, and its diagnostics at the edge of stability."""

from nsdm_lib.core.monitoring.monitor import Monitor
from nsdm_lib.core.monitoring.verdict import Verdict, verdict
from nsdm_lib.core.optimizer import NSD
from nsdm_lib.core.problem import Problem
from nsdm_lib.core.sharpness import Sharpness, sharpness
from nsdm_lib.core.summaries import buffer_equilibrium, half_period, onset, tail
from nsdm_lib.core.sweeping.checkpoint import CheckpointError
from nsdm_lib.core.sweeping.sweep import sweep
from nsdm_lib.subjects.mlp import teacher_student

__all__ = [
    "NSD",
    "CheckpointError",
    "Monitor",
    "Problem",
    "Sharpness",
    "Verdict",
    "buffer_equilibrium",
    "half_period",
    "onset",
    "sharpness",
    "sweep",
    "tail",
    "teacher_student",
    "verdict",
]
