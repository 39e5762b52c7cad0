"""The single-turn Python categories of the Berkeley Function Calling Leaderboard, read from its own files."""

from ferrule.evals.bfcl.cases import BfclCase, load
from ferrule.evals.bfcl.evaluation import evaluate, evaluate_sync

__all__ = ["BfclCase", "evaluate", "evaluate_sync", "load"]
