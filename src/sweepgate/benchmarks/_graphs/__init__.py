"""Skill graphs, for any benchmark: a task as stages, and how far an episode has come."""

from __future__ import annotations

from sweepgate.benchmarks._graphs.graph import Graph, Skill, Stage, in_order
from sweepgate.benchmarks._graphs.tracker import Tracker

__all__ = ["Graph", "Skill", "Stage", "Tracker", "in_order"]
