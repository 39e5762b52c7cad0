"""Finding the few tools that a request needs among many. numpy is imported when the first index is built."""

from ferrule.select.embedding import Embedder, KeywordsOnlyWarning
from ferrule.select.index import Ranker, ToolIndex

__all__ = ["Embedder", "KeywordsOnlyWarning", "Ranker", "ToolIndex"]
