"""A policy's contract: told to the model before it is asked, and applied to its calls afterwards."""

from terret.layers.contract.aliases import adjust_call
from terret.layers.contract.prompt import contract_edits, contracted
from terret.layers.contract.violations import contract_findings

__all__ = ["adjust_call", "contract_edits", "contract_findings", "contracted"]
