"""A policy's contract: told to the model before it is asked, and applied to its calls afterwards."""

from terret.layers.contract.adjusting import adjust_call
from terret.layers.contract.breaches import contract_findings
from terret.layers.contract.telling import contract_edits, contracted

__all__ = ["adjust_call", "contract_edits", "contract_findings", "contracted"]
