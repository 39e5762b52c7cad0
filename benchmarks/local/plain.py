"""`transformers.generate` with the recipe on SmolLM2's model card."""

import json
import time
from types import SimpleNamespace

import transformers

from ferrule.evals.bfcl import BfclCase
from ferrule.models import ToolCall
from ferrule.models.local.card_prompts import CARD
from ferrule.models.local.loading import suit_to_cpu
from ferrule.models.local.model import DEFAULT_SOURCE
from ferrule.models.markup import split_markup
from ferrule.schema import rebuild
from ferrule.text import Json

_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


class Plain:
    """`hastened` is for judging answers, never for timing: the same greedy choices, in a third of the time."""

    def __init__(self, *, hastened: bool = False) -> None:
        transformers.utils.logging.disable_progress_bar()
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(DEFAULT_SOURCE)
        self._network = transformers.AutoModelForCausalLM.from_pretrained(DEFAULT_SOURCE, use_kernels=False)
        self._options: Json = {"max_new_tokens": 512, "do_sample": False, "eos_token_id": self._tokenizer.eos_token_id}
        if hastened:
            suit_to_cpu(self._network, check=lambda: None)
            self._options |= {"prompt_lookup_num_tokens": 7, "max_matching_ngram_size": 4}

    def answer(self, case: BfclCase) -> Json:
        began, times = time.perf_counter(), []
        # A streamer is given the prompt, and then each token.
        streamer = SimpleNamespace(put=lambda tokens: times.append(time.perf_counter()), end=lambda: None)
        tools = [
            {"type": "function", "function": function | {"parameters": _json_schema(function["parameters"])}}
            for function in case.functions
        ]
        chat = [{"role": "system", "content": CARD % json.dumps(tools)}, *case.question]
        prompt = self._tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        read = prompt["input_ids"].shape[1]
        written = self._network.generate(**prompt, **self._options, streamer=streamer)[0, read:]
        text = self._tokenizer.decode(written, skip_special_tokens=True)
        return {"text": text, "reading": times[1] - began, "writing": time.perf_counter() - times[1]}


def calls_in(text: str) -> list[ToolCall]:
    """More forgiving than the card's own parser, which needs both tags."""
    return split_markup(text)[1]


def _json_schema(source: Json) -> Json:
    kind = source.get("type")
    return rebuild(source, _json_schema) | ({"type": _TYPES[kind]} if kind in _TYPES else {})
