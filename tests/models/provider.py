"""One provider, played by the loopback server."""

import itertools
import json

from ferrule import Agent, Image, tool
from ferrule.models import (
    HostedModel,
    ModelRequest,
    Offer,
    Reply,
    ToolCall,
    ToolResult,
    ToolResults,
    ToolSpec,
    UserMessage,
)
from ferrule.models.providers import codec_for
from tests.loopback import whole
from tests.models.oracles import check_request
from tests.models.wires import CHAT, Call

# A red square of 32 pixels.
PICTURE = Image(
    bytes.fromhex(
        "89504e470d0a1a0a0000000d4948445200000020000000200802000000fc18eda3000000274944415478daedcdb109000008"
        "c0b0feffb45ee12004b2a7a953090402814020100804822fc10232c3fc2e70fd233d0000000049454e44ae426082"
    )
)


@tool(effect="read")
def weather(city: str, days: int = 1) -> str:
    """The weather in a city."""
    return f"{city}: 21 degrees for {days} days"


@tool(effect="read")
def photo() -> Image:
    """Take a photo."""
    return PICTURE


def offer(*tools):
    return Offer([ToolSpec(each.name, each.description, each.parameters) for each in tools])


def weather_in(city, id="call_1"):
    return Call("weather", json.dumps({"city": city}, ensure_ascii=False), id)


def exchange(*files, call_id="a", name="photo", arguments="{}", content="ok", is_error=False):
    """A call that came from another provider, and its result."""
    return [
        Reply([ToolCall(call_id, name, arguments)], provider="elsewhere"),
        ToolResults([ToolResult(call_id, name, content, is_error, files)]),
    ]


def entry(arguments=None, name=None, **fields):
    function = {key: value for key, value in {"name": name, "arguments": arguments}.items() if value is not None}
    return {"function": function, **fields}


def fragment(*given, **fields):
    return CHAT.chunk(tool_calls=[entry(*given, **fields)])


def refusal(message, status=400, **headers):
    return whole({"error": {"message": message}}, status, {name.replace("_", "-"): it for name, it in headers.items()})


def read(wire, chunks, **settings):
    """The reply in these bytes, and what was emitted on the way."""
    deltas = []
    reader = codec_for(wire.dialect).reader(deltas.append)
    vars(reader).update(settings)
    for chunk in chunks:
        reader.feed(chunk)
    return reader.close(), deltas


def read_whole(wire, body):
    reader = codec_for(wire.dialect).reader(lambda delta: None)
    reader.feed_whole(body)
    return reader.close()


class Provider:
    def __init__(self, wire, server):
        self.wire, self.server = wire, server
        self.deltas = []

    def model(self, name=None, **settings):
        return HostedModel(f"{self.wire.dialect}:{name or self.wire.model}", **settings)

    def agent(self, *tools, **settings):
        return Agent(self.model(), list(tools), **settings)

    def will_say(self, *items, stop=None):
        self.server.script(self.wire.reply(*items, stop=stop))

    async def ask(self, *messages, model=None, **fields):
        request = ModelRequest(list(messages) or [UserMessage("Hello")], **fields)
        return await (model or self.model()).reply(request, self.deltas.append)

    async def sent(self, *messages, **fields):
        """The body that a request becomes, once it has been found valid."""
        self.will_say("Fine.")
        await self.ask(*messages, **fields)
        return self.bodies(-1)[0]

    def bodies(self, start=0):
        bodies = [json.loads(request.raw, object_pairs_hook=_unique) for request in self.server.requests[start:]]
        for body in bodies:
            check_request(self.wire, body)
        return bodies

    def history(self, body):
        """Without Bedrock's cache point, which moves along with the conversation's end."""
        items = body[self.wire.history_key]
        return json.loads(json.dumps(items).replace(', {"cachePoint": {"type": "default"}}', ""))

    def assert_each_request_extends_the_last(self):
        bodies = self.bodies()
        for earlier, later in itertools.pairwise(bodies):
            assert json.dumps(self.history(later)).startswith(json.dumps(self.history(earlier))[:-1] + ",")
            assert self.wire.tools(earlier) == self.wire.tools(later)
            assert all(earlier.get(key) == later.get(key) for key in ("system", "system_instruction"))


def _unique(pairs):
    assert len(dict(pairs)) == len(pairs), "a key is sent twice"
    return dict(pairs)
