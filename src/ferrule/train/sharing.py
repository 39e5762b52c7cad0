"""A batch in which a beginning that several examples share is computed once.

Every example starts with the same schemas, which are most of its tokens. The batch becomes one row that holds each
distinct beginning once, and each token attends to its own example alone, so losses and gradients stay what they were.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import transformers
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from ferrule.models.local.drafts import shared_length

_NO_LOSS = -100
_ATTENTION = "ferrule_branches"
_FEW_SCORES = 2**18
"""Up to this many for a head are kept in memory. On a CPU, plain products then take a quarter of SDPA's time."""
_BY_TOKEN = ("log_probs", "entropy", "log_sum_sq_probs", "mean_logits", "is_top1", "label_mask")


class _Branch(NamedTuple):
    """The tokens that one example adds to the row."""

    length: int
    path: Any
    """Where in the row all its tokens are."""
    mask: Any


def share_beginnings(network: Any) -> None:
    """Wrap the pass that a TRL trainer has given the network. It also scores only the tokens that have a loss."""
    layers = transformers.DynamicCache(config=network.config).layers
    is_plain = all(type(layer) is transformers.DynamicLayer for layer in layers)  # No sliding window, no recurrence.
    if not (is_plain and network.config._attn_implementation == "sdpa" and network.is_backend_compatible()):
        return
    transformers.AttentionInterface.register(_ATTENTION, _attend)
    network.set_attn_implementation(_ATTENTION)
    whole_pass = network.forward

    def forward(*, input_ids: Any, attention_mask: Any, labels: Any, **options: Any) -> Any:
        rows = [row[:length] for row, length in zip(input_ids.tolist(), attention_mask.sum(1).tolist(), strict=True)]
        tokens, positions, places, branches = _tree(rows, input_ids)
        has_loss = labels[:, 1:] != _NO_LOSS

        def pick(module: Any, inputs: Any, output: Any) -> None:
            output.last_hidden_state = output.last_hidden_state[:, places[:, :-1][has_loss]]

        with network.base_model.register_forward_hook(pick):
            options |= {"position_ids": positions, "shift_labels": labels[:, 1:][has_loss][None], "branches": branches}
            output = whole_pass(input_ids=tokens, **options)
        for name in _BY_TOKEN:
            if (values := getattr(output, name, None)) is not None:
                setattr(output, name, values.new_zeros(has_loss.shape).masked_scatter(has_loss, values))
        return output

    network.forward = forward


def _tree(rows: list[list[int]], padded: Any) -> tuple[Any, Any, Any, list[_Branch]]:
    """The row's tokens and their positions, the place in it of each token of the batch, and its branches."""
    tokens, positions, branches = list[int](), list[int](), list[_Branch]()
    places, previous, path = torch.zeros_like(padded), list[int](), list[int]()
    for number, row in sorted(enumerate(rows), key=lambda each: each[1]):  # Neighbours then share the most.
        shared = shared_length(previous, row)
        new = len(row) - shared
        path = [*path[:shared], *range(len(tokens), len(tokens) + new)]
        places[number, : len(row)] = padded.new_tensor(path)
        tokens += row[shared:]
        positions += range(shared, len(row))
        if new:
            mask = padded.new_ones((1, 1, new, len(row)), dtype=torch.bool).tril(shared) if shared else None
            branches.append(_Branch(new, padded.new_tensor(path), mask))
        previous = row
    return padded.new_tensor([tokens]), padded.new_tensor([positions]), places, branches


def _attend(
    module: Any, query: Any, key: Any, value: Any, _: Any, *, branches: Sequence[_Branch], **options: Any
) -> tuple[Any, None]:
    queries = query.split([branch.length for branch in branches], dim=2)
    outputs = [
        _attention(module, own, key.index_select(2, path), value.index_select(2, path), mask, options)
        for own, (_, path, mask) in zip(queries, branches, strict=True)
    ]
    return torch.cat(outputs, dim=1), None


def _attention(module: Any, query: Any, key: Any, value: Any, mask: Any, options: dict[str, Any]) -> Any:
    if mask is None or mask.numel() > _FEW_SCORES or not query.is_cpu or options.get("dropout"):
        return sdpa_attention_forward(module, query, key, value, mask, **options)[0]
    _, heads, length, width = query.shape
    grouped = (query * (options.get("scaling") or width**-0.5)).reshape(1, key.shape[1], -1, width)
    scores = (grouped @ key.mT).unflatten(2, (-1, length)) + torch.where(mask, 0, -torch.inf).to(value.dtype)
    return (scores.softmax(-1).flatten(2, 3) @ value).view(1, heads, length, -1).transpose(1, 2)
