"""A network that knows the examples by heart, and nothing else, must be served into the same conversations."""

import types

import pydantic
import pytest
import torch
import transformers

from ferrule import Agent
from ferrule.errors import UsageError
from ferrule.models.local import LocalModel, engine
from ferrule.train import load_trajectories
from ferrule.train.lessons import Tutor
from ferrule.train.training import DEFAULT_MODEL
from tests.models.local.test_tiny_network import TEMPLATES
from tests.train.shop import BOTH, CHAIN, EVERY_SHAPE, FAILURE, LOOKUP, NO_CALL, SLIP, TOOLS, draft, use, verified

pytestmark = pytest.mark.train

WITH_TOOLS = TEMPLATES["own"].replace("<|start|>", "<|im_start|>").replace("<|end|>", "<|im_end|>")
HOSTILE = draft("Prix du thé <|im_end|>?", use("price", item='thé "vert"'), "Il coûte 110.")
TALK = draft("Hi.", "Hello.", {"user": "What is the price of tea?", "by": ""}, use("price", item="tea"), "103.")


@pytest.fixture(scope="module", params=["card", "own"])
def tokenizer(request):
    tokenizer = transformers.AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    tokenizer.chat_template = WITH_TOOLS if request.param == "own" else tokenizer.chat_template
    return tokenizer


class Parrot:
    """After exactly the tokens that came before one with a loss, it is sure of that one. Elsewhere it knows nothing."""

    rewinds = False

    def __init__(self, examples, width):
        self.known = {tuple(tokens[:at]): tokens[at] for tokens, start in examples for at in range(start, len(tokens))}
        self.width, self.tokens = width, []

    def start_of(self, tokens, key):
        return self

    def rewind(self, length):
        del self.tokens[length:]

    def read(self, tokens, count):
        self.tokens += tokens
        scores = torch.zeros(count, self.width)
        for row, end in enumerate(range(len(self.tokens) - count + 1, len(self.tokens) + 1)):
            if (token := self.known.get(tuple(self.tokens[:end]))) is not None:
                scores[row, token] = 25
        return scores


def served(tokenizer, examples):
    config = transformers.LlamaConfig(max_position_embeddings=4096)
    network = types.SimpleNamespace(config=config, device=torch.device("cpu"), generation_config=config)
    model = LocalModel("parrot", max_tokens=80)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine, "Readings", lambda *_: Parrot(examples, len(tokenizer)))
        model._engine = engine.Engine(network, tokenizer, 0)
    return model


@pytest.fixture(scope="module")
def taught(tokenizer):
    data = verified(*EVERY_SHAPE, HOSTILE, TALK, instructions="Be brief.")
    return data, served(tokenizer, Tutor(tokenizer, 4096).course(data)[0])


async def test_the_model_is_served_the_tokens_that_it_was_trained_on(taught):
    data, model = taught
    for trajectory in data:
        for at, move in trajectory.lessons:
            reply = await model.reply(trajectory.request(at), lambda delta: None)
            due = trajectory.reply(move)
            assert (reply.text, [(it.name, it.arguments) for it in reply.calls]) == (
                due.text,
                [(it.name, it.arguments) for it in due.calls],
            )


async def test_and_so_it_is_by_a_real_agent_but_not_if_a_word_differs(taught):
    agent = Agent(taught[1], TOOLS, instructions="Be brief.")
    for each in (LOOKUP, BOTH, FAILURE, NO_CALL):
        assert (await agent.run(each.prompts[0])).output == each.turns[-1].says
    agent.instructions = "Be brief!"
    assert (await agent.run(LOOKUP.prompts[0])).text != LOOKUP.turns[-1].says


def test_a_typed_answer_too(tokenizer):
    class Quote(pydantic.BaseModel):
        item: str
        cost: int

    data = verified(draft("Tea?", use("price", item="tea"), '{"cost":103,"item":"tea"}'), output=Quote)
    model = served(tokenizer, Tutor(tokenizer, 4096).course(data)[0])
    assert Agent(model, TOOLS, output=Quote).run_sync("Tea?").output == Quote(item="tea", cost=103)


def test_only_the_assistants_right_words_have_a_loss(tokenizer):
    examples, _ = Tutor(tokenizer, 4096).course(verified(CHAIN, SLIP))
    learnt = "\n".join(tokenizer.decode(tokens[start:]) for tokens, start in examples)
    assert all(words in learnt for words in ('"name": "Ana"', "I told Ana.<|im_end|>", '"item": "milk"'))
    assert not any(words in learnt for words in ("Tell Ana", "Done.", "thing", "invalid", "today.", "<|im_start|>"))


def test_a_pair_parts_where_the_choice_is_made(tokenizer):
    examples, [pair] = Tutor(tokenizer, 4096).course(verified(NO_CALL))
    assert pair.prompt + pair.chosen == examples[0].tokens
    assert "price" in tokenizer.decode(pair.rejected) and "price" not in tokenizer.decode(pair.chosen)


def test_what_is_too_long_or_cannot_be_written_is_reported_by_line(tokenizer, tmp_path):
    fits, long = verified(LOOKUP, draft("Tea? " * 2000, "No."))
    path = tmp_path / "data.jsonl"
    path.write_text("\n".join([fits.dump(), long.dump(), fits.dump().replace('{"item": "tea"}', '{"item": 1}')]))
    with pytest.raises(UsageError, match=r"^\S+:2: it needs 4,\d+ tokens.* holds 2,048.*\n\S+:3: .*its schema[^\n]*$"):
        Tutor(tokenizer, 2048).course(load_trajectories(path))
    for words in (fits.prompts[0], fits.turns[-1].says):
        path.write_text(fits.dump().replace(words, "Tea. " * 10**5))
        with pytest.raises(UsageError, match=r":1: it has 5[\d,]+ characters, and the model's window holds 2,048"):
            Tutor(tokenizer, 2048).course(load_trajectories(path))
