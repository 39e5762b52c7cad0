"""The decoder on a tiny network with random weights, which knows nothing and so tries every way to go wrong."""

import datetime
import json
from typing import Annotated, Literal

import pydantic
import pytest

from ferrule import Agent, Tool, tool
from ferrule.errors import ModelError
from ferrule.models import ModelRequest, Offer, ToolChoice, ToolSpec, UserMessage
from ferrule.models.local import LocalModel

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
tokenizers = pytest.importorskip("tokenizers")

CHAT = "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}CALLS<|end|>\n{% endfor %}<|start|>assistant\n"
CALLS = "{% for call in m.tool_calls %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %}"
TEMPLATES = {"card": CHAT.replace("CALLS", ""), "own": "{{ tools | tojson }}" + CHAT.replace("CALLS", CALLS)}
SMALL = {"type": "integer", "minimum": 0, "maximum": 9}
WORD = {"type": "string", "maxLength": 4}
# Each is the schema of a parameter, and whether a grammar can say all that it does.
SCHEMAS = [
    ({"enum": ["é", 3, None]}, True),
    ({"type": "string", "format": "date"}, True),
    ({"type": "string", "pattern": r"^[A-Z]{2}\d$"}, True),
    ({"type": "array", "items": SMALL, "minItems": 2, "maxItems": 3}, True),
    ({"type": "object", "properties": {"a b": WORD, "c": SMALL}, "required": ["a b"]}, True),
    ({"allOf": [{"type": "object", "properties": {key: SMALL}, "required": [key]} for key in "ab"]}, True),
    ({"oneOf": [SMALL, WORD]}, True),
    ({"$ref": "#/$defs/small"}, True),
    (WORD | {"format": "colour", "pattern": "^(?!x)"}, False),
    ({"type": "array", "items": {"enum": [1]}, "minItems": 2, "maxItems": 2, "uniqueItems": True}, False),
    (SMALL | {"not": {"const": 3}}, False),
    ({"type": "array", "enum": ["impossible"]}, False),
]


def save(folder, template="card", family=None, **settings):
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    core = tokenizers.Tokenizer(tokenizers.models.BPE({letter: at for at, letter in enumerate(alphabet)}, []))
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    core.add_special_tokens(["<|start|>", "<|end|>"])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<|end|>")
    tokenizer.chat_template = TEMPLATES[template]
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "num_key_value_heads": 1}
    config = (family or transformers.LlamaConfig)(
        vocab_size=270,  # More than the tokenizer has, as is usual.
        num_hidden_layers=2,
        max_position_embeddings=4096,
        eos_token_id=tokenizer.eos_token_id,
        **{"initializer_range": 0.5} | sizes | settings,
    )
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module", params=TEMPLATES)
def folder(request, tmp_path_factory):
    return save(tmp_path_factory.mktemp("tiny"), request.param)


@pytest.fixture(scope="module")
def model(folder):
    return LocalModel(folder, max_tokens=120)


def ignore(delta):
    pass


def calling(name, parameters, question="Go.", description=""):
    tools = Offer([ToolSpec(name, description, parameters)])
    return ModelRequest([UserMessage(question)], tools, tool_choice=ToolChoice("required"))


@pytest.mark.parametrize(("schema", "is_expressible"), SCHEMAS, ids=str)
async def test_every_call_fits_its_schema(model, schema, is_expressible):
    parameters = {"type": "object", "properties": {"x": schema}, "required": ["x"], "$defs": {"small": SMALL}}
    checker = Tool.from_schema(name="odd", description="", parameters=parameters, handler=print, effect="read").checker
    reply = await model.reply(calling("odd", parameters), ignore)
    assert reply.calls or not is_expressible
    for call in reply.calls:
        assert call.name == "odd"
        assert checker.validate(json.loads(call.arguments), call.arguments).repairs == []


@pytest.mark.parametrize("odd", [{"type": "tuple"}, {"properties": {"x": {"$ref": "#/nowhere"}}}, {"not": {}}])
async def test_one_odd_tool_fails_no_request(model, odd):
    request = calling("plain", {"type": "object", "properties": {}})
    request.tools = Offer([*request.tools.specs, ToolSpec("odd", "", odd)])
    assert {call.name for call in (await model.reply(request, ignore)).calls} <= {"plain", "odd"}


async def test_a_grammar_that_gives_up_midway_is_an_error_and_not_a_reply(model):
    endless = {"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]}
    with pytest.raises(ModelError, match="too complex"):
        await model.reply(ModelRequest([UserMessage("Go.")], output=ToolSpec("answer", "", endless)), ignore)


async def test_a_prompt_far_past_the_window_is_refused_without_counting_its_tokens(model):
    with pytest.raises(ModelError, match=r"has 5,00[\d,]+ characters, and the model's window holds 4,096 tokens"):
        await model.reply(calling("any", {}, "word " * 10**6), ignore)


async def test_typed_output_parses_the_first_time(model):
    class Plan(pydantic.BaseModel):
        day: datetime.date
        size: Literal["small", "large"]
        guests: Annotated[int, pydantic.Field(ge=1, le=20)]

    assert isinstance((await Agent(model, [], output=Plan, output_retries=0).run("Plan it.")).output, Plan)


async def test_a_call_that_is_cut_off_does_not_run(folder):
    @tool(effect="read")
    def note(text: Annotated[str, pydantic.Field(min_length=50)]):
        """Takes a note."""
        raise AssertionError

    request = calling("note", note.parameters)
    reply = await LocalModel(folder, max_tokens=30).reply(request, ignore)
    assert (reply.finish, reply.parts, reply.usage.output_tokens) == ("length", [], 30)


@pytest.mark.parametrize("settings", [{}, {"family": transformers.MistralConfig, "sliding_window": 16}], ids=str)
async def test_drafts_and_the_cache_change_no_word(tmp_path, settings):
    model = LocalModel(save(tmp_path, **settings), max_tokens=40)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    network = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, use_kernels=False)
    for instructions, question in [("ab" * 90, "one"), ("ab" * 90, "two"), ("ab" * 70, "one"), ("ab" * 90, "one")]:
        chat = [{"role": "system", "content": instructions}, {"role": "user", "content": question}]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        plain = network.generate(**prompt, max_new_tokens=40, do_sample=False)[0, prompt["input_ids"].shape[1] :]
        reply = await model.reply(ModelRequest([UserMessage(question)], instructions=instructions), ignore)
        assert reply.text == tokenizer.decode(plain).removesuffix("<|end|>").rstrip("\ufffd").strip()


@pytest.mark.parametrize(("cache_bytes", "is_kept"), [(10**8, True), (0, False)])
async def test_tools_seen_before_are_not_read_again_while_there_is_room(folder, cache_bytes, is_kept):
    model = LocalModel(folder, max_tokens=40, cache_bytes=cache_bytes)
    for name, question in [("a", "Go."), ("b", "Go."), ("c", "Go."), ("a", "Again.")]:
        reply = await model.reply(calling(name, {"properties": {}}, question, description=name * 300), ignore)
    assert (reply.usage.input_tokens - reply.usage.cache_read_tokens < 60) == is_kept


async def test_forced_tokens_take_no_passes(model, monkeypatch):
    await model.reply(calling("warm", {"properties": {}}), ignore)
    passes, forward = [], transformers.LlamaForCausalLM.forward
    monkeypatch.setattr(
        transformers.LlamaForCausalLM, "forward", lambda *args, **named: passes.append(1) or forward(*args, **named)
    )
    parameters = {"properties": {"x": {"const": "y" * 80}}, "required": ["x"]}
    assert (await model.reply(calling("fixed", parameters), ignore)).calls[0].arguments == f'{{"x": "{"y" * 80}"}}'
    assert len(passes) < 20


@pytest.mark.parametrize("avoids_bfloat16", [False, True])
def test_packed_weights_give_the_same_scores(tmp_path, monkeypatch, avoids_bfloat16):
    from ferrule.models.local import loading

    if avoids_bfloat16:
        monkeypatch.setattr(loading, "cpu_has_bfloat16", lambda: False)
    save(tmp_path, hidden_size=128, intermediate_size=256, initializer_range=0.02)
    network = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype="bfloat16", use_kernels=False)
    with torch.inference_mode():
        before = network(input_ids=torch.tensor([[1, 2, 3]])).logits
    loading.suit_to_cpu(network, lambda: None)
    assert network.model.layers[0].mlp.up_proj.weight.numel() == 0  # Only its packed form is kept.
    with torch.inference_mode():
        torch.testing.assert_close(
            network(input_ids=torch.tensor([[1, 2, 3]])).logits.float(), before.float(), atol=0.02, rtol=0
        )
