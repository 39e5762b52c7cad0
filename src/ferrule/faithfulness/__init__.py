"""Whether an answer says what the tools' results say. No model is asked."""

from ferrule.faithfulness.checker import check
from ferrule.faithfulness.findings import Finding

__all__ = ["Finding", "check"]
