"""What can be read from the journal afterwards: the audit trail and costs. Also its pruning."""

from ferrule.records.audit import AuditEntry, audit_trail, audit_trail_sync
from ferrule.records.costs import CostRow, costs, costs_sync
from ferrule.records.prune import Pruned, prune, prune_sync
from ferrule.records.seals import Verdict, export, export_sync, verify, verify_sync

__all__ = [
    "AuditEntry",
    "CostRow",
    "Pruned",
    "Verdict",
    "audit_trail",
    "audit_trail_sync",
    "costs",
    "costs_sync",
    "export",
    "export_sync",
    "prune",
    "prune_sync",
    "verify",
    "verify_sync",
]
