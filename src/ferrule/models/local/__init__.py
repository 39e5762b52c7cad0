"""A model that runs in this process. Torch is imported only when it first replies."""

from ferrule.models.local.model import LocalModel

__all__ = ["LocalModel"]
