"""Ferrule beside each official SDK, on the same loopback server."""

import contextlib
import json

import pytest

from ferrule import Runtime, tool
from ferrule.errors import UsageError
from ferrule.models import HostedModel
from ferrule.names import wire_name
from tests.loopback import whole
from tests.models.oracles import check_request
from tests.models.provider import PICTURE, photo, weather, weather_in
from tests.models.wires import SIGNATURE, Call, Think

# What only says which client it is, or how it likes its bytes.
INCIDENTAL = ("x-stainless", "accept", "user-agent", "connection", "content-length", "x-goog-api-client", "amz-sdk-")


class Sdk:
    """`create` gives what `execute` takes and what goes into the history. `stream` gives the words and calls."""

    def __init__(self, model):
        self.model, self.client = model, self.connect()

    def question(self):
        return {"role": "user", "content": "Hello"}

    def close(self):
        self.client.close()


class ChatSdk(Sdk):
    def connect(self):
        import openai

        return openai.OpenAI(max_retries=0)

    def create(self, history, tools):
        self.response = self.client.chat.completions.create(model=self.model, messages=history, tools=tools)
        message = self.response.choices[0].message
        return message.tool_calls, [message]

    def stream(self):
        with self.client.chat.completions.stream(model=self.model, messages=[self.question()]) as stream:
            reply = stream.get_final_completion()
        message = reply.choices[0].message
        calls = [(call.id, call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls]
        return message.content, calls, reply.usage.total_tokens


class ResponsesSdk(ChatSdk):
    def create(self, history, tools):
        self.response = self.client.responses.create(model=self.model, input=history, tools=tools)
        output = self.response.output
        return output, output

    def stream(self):
        with self.client.responses.stream(model=self.model, input="Hello") as stream:
            reply = stream.get_final_response()
        calls = [(it.call_id, it.name, json.loads(it.arguments)) for it in reply.output if it.type == "function_call"]
        return reply.output_text, calls, reply.usage.input_tokens + reply.usage.output_tokens


class AnthropicSdk(Sdk):
    def connect(self):
        import anthropic

        return anthropic.Anthropic(max_retries=0)

    def create(self, history, tools):
        self.response = self.client.messages.create(model=self.model, max_tokens=99, messages=history, tools=tools)
        content = self.response.content
        return content, [{"role": "assistant", "content": content}]

    def stream(self):
        with self.client.messages.stream(model=self.model, max_tokens=99, messages=[self.question()]) as stream:
            reply = stream.get_final_message()
        words = "".join(block.text for block in reply.content if block.type == "text")
        calls = [(block.id, block.name, block.input) for block in reply.content if block.type == "tool_use"]
        return words, calls, reply.usage.input_tokens + reply.usage.cache_read_input_tokens + reply.usage.output_tokens


class GeminiSdk(Sdk):
    def connect(self):
        from google import genai

        return genai.Client()

    def question(self):
        return {"type": "user_input", "content": [{"type": "text", "text": "Hello"}]}

    def create(self, history, tools):
        self.response = self.client.interactions.create(model=self.model, input=history, tools=tools, store=False)
        steps = self.response.steps
        return steps, steps

    def stream(self):
        words, calls, total = "", [], 0
        for event in self.client.interactions.create(model=self.model, input="Hello", stream=True):
            if event.event_type == "step.start" and event.step.type == "function_call":
                calls.append([event.step.id, event.step.name, ""])
            elif event.event_type == "step.delta" and event.delta.type == "arguments_delta":
                calls[-1][2] += event.delta.arguments
            elif event.event_type == "step.delta" and event.delta.type == "text":
                words += event.delta.text
            elif event.event_type == "interaction.completed":
                usage = event.interaction.usage
                total = usage.total_input_tokens + usage.total_output_tokens + usage.total_thought_tokens
        return words, [(id, name, json.loads(text)) for id, name, text in calls], total


class BedrockSdk(Sdk):
    def connect(self):
        import botocore.session

        return botocore.session.Session().create_client("bedrock-runtime")

    def question(self):
        return {"role": "user", "content": [{"text": "Hello"}]}

    def create(self, history, tools):
        self.response = self.client.converse(modelId=self.model, messages=history, toolConfig={"tools": tools})
        message = self.response["output"]["message"]
        return message["content"], [message]

    def stream(self):
        words, calls, total = "", [], 0
        for event in self.client.converse_stream(modelId=self.model, messages=[self.question()])["stream"]:
            if call := event.get("contentBlockStart", {}).get("start", {}).get("toolUse"):
                calls.append([call["toolUseId"], call["name"], ""])
            delta = event.get("contentBlockDelta", {}).get("delta", {})
            words += delta.get("text", "")
            if "toolUse" in delta:
                calls[-1][2] += delta["toolUse"]["input"]
            total = event.get("metadata", {}).get("usage", {}).get("totalTokens", total)
        return words, [(id, name, json.loads(text)) for id, name, text in calls], total


SDKS = {
    "openai-chat": ChatSdk,
    "openai": ResponsesSdk,
    "anthropic": AnthropicSdk,
    "gemini": GeminiSdk,
    "bedrock": BedrockSdk,
}


async def both(provider, model=None):
    """What the SDK and then Ferrule make of one stream."""
    model = model or provider.wire.model
    for _ in range(2):
        provider.will_say(Think("Hm"), "Voilà 🌦", weather_in("Zürich", "a"), weather_in('"\\', "b"))
    with contextlib.closing(SDKS[provider.wire.dialect](model)) as sdk:
        theirs = sdk.stream()
    reply = await provider.ask(model=provider.model(model))
    calls = [(call.id, call.name, json.loads(call.arguments)) for call in reply.calls]
    return theirs, (reply.text, calls, reply.usage.total_tokens)


def addressed(request):
    headers = {name: value for name, value in request.headers.items() if not name.startswith(INCIDENTAL)}
    if "x-amz-date" in headers:  # A signature depends on the time and the body.
        headers["x-amz-date"], headers["authorization"] = None, headers["authorization"].partition("Signature=")[0]
    return request.path, headers


async def test_the_same_stream_is_read_alike_from_the_same_address(provider):
    theirs, ours = await both(provider)
    assert theirs == ours
    assert addressed(provider.server.requests[0]) == addressed(provider.server.requests[1])


@pytest.mark.parametrize(
    ("dialect", "model", "variables"),
    [
        ("openai", None, {"OPENAI_ORG_ID": "org-1", "OPENAI_PROJECT_ID": "proj-1"}),
        ("anthropic", None, {"ANTHROPIC_API_KEY": "", "ANTHROPIC_AUTH_TOKEN": "a-token"}),
        ("gemini", None, {"GOOGLE_GENAI_API_VERSION": "beta", "GOOGLE_API_KEY": "the-first-key"}),
        ("bedrock", "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.a.b-v1:0", {"AWS_SESSION_TOKEN": "t"}),
    ],
)
async def test_the_same_variables_are_read(providers, monkeypatch, dialect, model, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    await both(providers[dialect], model)
    theirs, ours = providers[dialect].server.requests
    assert addressed(theirs) == addressed(ours)


async def test_azure_is_addressed_as_its_sdk_does(responses, monkeypatch):
    import openai

    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", responses.server.url)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "an-azure-key")
    responses.server.script(whole(responses.wire.whole("Hi")), responses.wire.reply("Hi"))
    with openai.AzureOpenAI(base_url=f"{responses.server.url}/openai/v1", api_version="preview") as client:
        client.responses.create(model="mine", input="Hello")
    await responses.ask(model=HostedModel("azure:mine"))
    (their_path, their_headers), (path, headers) = map(addressed, responses.server.requests)
    assert their_path == f"{path}?api-version=preview"
    assert headers.items() <= their_headers.items()
    assert headers["api-key"] == "an-azure-key"


@pytest.mark.parametrize("token", ["", "a-session-token"])
async def test_the_signature_is_that_of_the_bytes_that_arrive(bedrock, monkeypatch, token):
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    monkeypatch.setenv("AWS_SESSION_TOKEN", token)
    await bedrock.sent(model=bedrock.model("arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.a.b-v1:0"))
    [arrived] = bedrock.server.requests
    names = ["content-type", "host", "x-amz-date", *["x-amz-security-token"] * bool(token)]
    headers = {name: arrived.headers[name] for name in names}
    request = AWSRequest("POST", bedrock.server.url + arrived.path, headers, arrived.raw)
    request.context["timestamp"] = headers["x-amz-date"]
    auth = SigV4Auth(Credentials("test-id", "test-secret"), "bedrock", "eu-west-1")
    signature = auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)
    assert arrived.headers["authorization"].endswith(f"Signature={signature}")


@pytest.mark.parametrize("as_dicts", [False, True], ids=["objects", "dicts"])
async def test_a_loop_of_ones_own(provider, wire, as_dicts):
    runtime = Runtime([tool(weather, name="sky.weather"), photo])
    alias = wire_name("sky.weather")
    calls = [
        Call(alias, '{"city": "Oslo", "days": null}', "call_a"),
        Call("photo", id="call_b"),
        Call("no", id="call_c"),
    ]
    provider.server.script(whole(wire.whole(Think("Hm"), "Looking.", *calls)), whole(wire.whole("Mild")))
    with contextlib.closing(SDKS[wire.dialect](wire.model)) as sdk:
        history, tools = [sdk.question()], runtime.schemas(wire.dialect)
        given, said = sdk.create(history, tools)
        if as_dicts:
            given = [item if isinstance(item, dict) else item.model_dump(exclude_none=True) for item in given]
        outcomes = await runtime.execute(given)
        sdk.create([*history, *said, *runtime.messages(outcomes, wire.dialect)], tools)
    assert [outcome.code for outcome in outcomes] == [None, None, "unknown_tool"]
    body = provider.server.requests[1].body
    check_request(wire, body)
    results = [(id, content) for kind, id, content in wire.exchanges(body) if kind == "result"]
    assert (results[0][0], json.loads(results[0][1])["result"]) == ("call_a", "Oslo: 21 degrees for 1 days")
    assert PICTURE.base64 in json.dumps(body)
    assert SIGNATURE in json.dumps(body) or wire.dialect == "openai-chat"


@pytest.mark.parametrize("is_cut_off", [False, True])
async def test_a_whole_response_says_whether_its_writes_may_run(provider, wire, is_cut_off):
    stop = wire.length if is_cut_off else None
    response = wire.whole(Think("Hm"), "Looking.", weather_in("Oslo"), stop=stop)
    provider.server.script(whole(response))
    with contextlib.closing(SDKS[wire.dialect](wire.model)) as sdk:
        sdk.create([sdk.question()], Runtime([weather]).schemas(wire.dialect))
    for given in (response, sdk.response):
        [outcome] = await Runtime([tool(weather, effect="reversible")]).execute(given)
        assert outcome.code == ("cut_off" if is_cut_off else None)


async def test_calls_of_geminis_older_api_are_not_passed_over():
    from google.genai.types import Part

    with pytest.raises(UsageError, match="not a tool call"):
        await Runtime([weather]).execute([Part.from_function_call(name="weather", args={"city": "Oslo"})])


async def test_the_oracles_refuse_unknown_keys(provider, wire):
    body = await provider.sent()
    for place in (body, body[wire.history_key][0]):
        place["surprise"] = 1
        with pytest.raises(AssertionError):
            check_request(wire, body)
        del place["surprise"]
