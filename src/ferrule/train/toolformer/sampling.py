"""Where a model would open a call, and what it would write there, when shown a few examples."""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterator

import torch

from ferrule.train.toolformer.network import Network
from ferrule.train.toolformer.notation import Call, bracketed
from ferrule.train.toolformer.skills import MAX_INPUT_TOKENS, Skill

_SPARE_DRAWS = 32
"""Where a skill narrows the input, a token that it refuses is drawn again, this many times at most."""

_Branch = tuple[int, int, tuple[int, ...]]
"""A call that is being written: its offset, its last node, and its tokens after the tool's name."""


class Sampler:
    """For one tool. Its examples are read once, and stay in the cache from text to text."""

    def __init__(self, network: Network, skill: Skill) -> None:
        self._tokens, self._skill = network.tokens, skill
        self._tree = network.tree()
        self._prompt = self._tree.add(self._tokens.start + self._tokens.text(skill.prompt).ids)
        self._tree.next_tokens(self._prompt[-1:])

    def sample(self, text: str, seed: int) -> list[Call]:
        self._tree.keep(len(self._prompt))
        opening = [self._tokens.open, *self._tokens.piece(self._skill.name)]
        starts = [(offset, self._tree.add(opening, node)[-1], ()) for offset, node in self._positions(text).items()]
        branches = Counter[_Branch](dict.fromkeys(starts, self._skill.samples))
        random, calls = torch.Generator().manual_seed(seed), set[Call]()
        while branches:
            grown = list(self._grow(text, branches, random))
            calls.update(each for each in grown if isinstance(each, Call))
            branches = Counter(each for each in grown if not isinstance(each, Call))
        return sorted(calls, key=lambda call: (call.offset, call.input))

    def _positions(self, text: str) -> dict[int, int]:
        """The offsets at which a call is likeliest, each with the node that it would follow."""
        encoded = self._tokens.text(text)
        places = {offset: index for offset, index in encoded.places.items() if self._admits(text, offset, "")}
        if not places:
            return {}
        asked = self._tree.add(self._tokens.piece(self._skill.question(text)), self._prompt[-1])
        copy = self._tree.add(encoded.ids[: max(places.values())], asked[-1])
        nodes = {offset: copy[index - 1] for offset, index in places.items()}
        chances = self._tree.log_probabilities(list(nodes.values()), [self._tokens.open] * len(nodes))
        ranked = sorted(zip(chances, nodes, strict=True), reverse=True)[: self._skill.positions]
        return {offset: nodes[offset] for chance, offset in ranked if math.exp(chance) > self._skill.min_chance}

    def _grow(self, text: str, branches: Counter[_Branch], random: torch.Generator) -> Iterator[_Branch | Call]:
        """One more token for every sample. Samples that agree so far are one branch, and cost as much as one."""
        chances = self._tree.next_tokens([node for _, node, _ in branches]).exp().cpu()
        spares = _SPARE_DRAWS if self._skill.admits else 1
        drawn = torch.multinomial(chances, self._skill.samples * spares, replacement=True, generator=random).tolist()
        for (branch, count), tokens in zip(branches.items(), drawn, strict=True):
            extend = functools.cache(functools.partial(self._extended, text, branch))
            yield from itertools.islice(filter(None, map(extend, tokens[: count * spares])), count)

    def _extended(self, text: str, branch: _Branch, token: int) -> _Branch | Call | None:
        """The call if the token completes it, and None if it can no longer become one."""
        offset, node, ids = branch
        written = self._tokens.written(longer := (*ids, token))
        whole = bracketed(written)
        so_far = written[1:] if whole is None else whole
        if not written.startswith("(") or not so_far.isprintable() or token in self._tokens.controls:
            return None
        if not self._admits(text, offset, so_far, is_complete=whole is not None):
            return None
        if whole is not None:
            return Call(self._skill.name, whole.strip(), offset)
        return (offset, self._tree.add([token], node)[0], longer) if len(longer) < MAX_INPUT_TOKENS else None

    def _admits(self, text: str, offset: int, written: str, *, is_complete: bool = False) -> bool:
        return self._skill.admits is None or self._skill.admits(text[:offset], written, is_complete)
