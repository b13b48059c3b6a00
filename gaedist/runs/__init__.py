"""A run on disk: its manifest, its resolved config and its weights."""

from gaedist.runs.run import Run, baseline_stage, validated_stage
from gaedist.runs.snapshots import Snapshot, Snapshots

__all__ = ["Run", "Snapshot", "Snapshots", "baseline_stage", "validated_stage"]
