"""A policy's guards, applied to a draft."""

from terret.layers.guards.evaluation import denials, guard_findings

__all__ = ["denials", "guard_findings"]
