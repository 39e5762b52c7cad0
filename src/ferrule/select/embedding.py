"""From texts to vectors: the protocol, and the choice of the default."""

from __future__ import annotations

import functools
import importlib.util
import os
import threading
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias

from ferrule.errors import ModelError
from ferrule.extras import require_extra

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float32]"
Positions: TypeAlias = "NDArray[np.intp]"

DEFAULT_SOURCE = "Xenova/all-MiniLM-L6-v2"
_LIBRARIES = ("huggingface_hub", "onnxruntime", "tokenizers")
_LOADING = threading.Lock()


class Embedder(Protocol):
    """Its vectors are kept on disk if it has a `cache_key`: a string that changes whenever they would."""

    def __call__(self, texts: Sequence[str], /) -> Floats:
        """One row for each text, of length one, so that a dot product says how alike two texts are."""


class KeywordsOnlyWarning(UserWarning):
    """The `search` extra is installed, but its model cannot be loaded, so this process searches by keywords."""


def default_embedder() -> Embedder | None:
    """The `search` extra's model, or None without the extra.

    `FERRULE_EMBEDDER` is "off", or names another model. One that is named must load, or this raises.
    """
    source = os.environ.get("FERRULE_EMBEDDER")
    if source == "off" or not (source or has_extra()):
        return None
    with _LOADING:
        return _load(source) if source else _load_default()


def has_extra() -> bool:
    return all(map(importlib.util.find_spec, _LIBRARIES))


@functools.cache
def _load(source: str) -> Embedder:
    require_extra(f"FERRULE_EMBEDDER={source} needs", "search", *_LIBRARIES)
    from ferrule.select.onnx import OnnxEmbedder

    return OnnxEmbedder(source)


@functools.cache
def _load_default() -> Embedder | None:
    """Nobody asked for this model by name, so its absence must not stop a run, nor be waited for twice."""
    try:
        return _load(DEFAULT_SOURCE)
    except ModelError as error:
        advice = "Search uses keywords alone, which finds less. Set FERRULE_EMBEDDER=off if that is meant."
        warnings.warn(f"{error} {advice}", KeywordsOnlyWarning, stacklevel=3)
        return None
