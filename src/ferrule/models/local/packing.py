"""Weights in the layout that an x86 CPU multiplies fastest.

Torch otherwise rearranges each matrix in every pass, which makes a short one two to four times as slow.
"""

from __future__ import annotations

import collections
import ctypes
import functools
import mmap
import re
from collections.abc import Callable
from typing import Any

import torch

# Models do nothing with these layers but call them. They may read the weights of others.
_PROJECTION = re.compile(r".*\.(?:self_attn|mlp)\.(?:[qkvo]|qkv|gate|up|gate_up|down)_proj")
_USUAL_TOKENS = 16


def pack(network: Any, kind: Any, check: Callable[[], None]) -> None:
    uses = collections.Counter(weight.data_ptr() for _, weight in network.named_parameters(remove_duplicate=False))
    for name, layer in network.named_modules():
        if type(layer) is torch.nn.Linear and _PROJECTION.fullmatch(name):
            weight = layer.weight.data
            if weight.dtype == kind and weight.is_contiguous() and uses[weight.data_ptr()] == 1:
                check()
                packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_TOKENS)
                layer.forward = functools.partial(_multiply, packed, layer.bias)
                layer.weight.data = weight.new_empty(0)
                _release(weight)


def _multiply(packed: Any, bias: Any, states: Any) -> Any:
    return torch.ops.mkldnn._linear_pointwise(states, packed, bias, "none", [], "")


def _release(weight: Any) -> None:
    """Weights are mapped from one file, whose pages would stay in memory beside their packed copies."""
    skipped = -weight.data_ptr() % mmap.PAGESIZE
    if pages := max(weight.nbytes - skipped, 0) // mmap.PAGESIZE:
        start, length = ctypes.c_void_p(weight.data_ptr() + skipped), ctypes.c_size_t(pages * mmap.PAGESIZE)
        ctypes.CDLL(None).madvise(start, length, mmap.MADV_DONTNEED)
