"""Who may do what, and with whose consent."""

from ferrule.errors import Blocked
from ferrule.policy.allowlists import Hosts, OneOf, Range, Within
from ferrule.policy.approval import Decision, Request
from ferrule.policy.rules import Guardrail, Only, RateLimit, Restrict, Rule

__all__ = [
    "Blocked",
    "Decision",
    "Guardrail",
    "Hosts",
    "OneOf",
    "Only",
    "Range",
    "RateLimit",
    "Request",
    "Restrict",
    "Rule",
    "Within",
]
