"""Environments with executable rewards, an agent that works in them, and simulated models."""

from bench.environments.audit import AUDIT
from bench.environments.parcels import PARCELS
from bench.environments.retail import RETAIL
from bench.environments.sql import SQL

ENVIRONMENTS = {environment.name: environment for environment in (RETAIL, SQL, AUDIT, PARCELS)}
