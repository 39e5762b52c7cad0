"""Tools and models that the tests of agents share."""

import itertools
import re

from ferrule import Tool, tool
from ferrule.errors import ModelError
from ferrule.models import Reply, ToolResults, Usage, UserMessage
from ferrule.testing import ScriptedModel

THINGS = "invoice ticket parcel flight hotel recipe patient lesson playlist vehicle".split()  # noqa: SIM905
ACTIONS = "find rename archive share translate summarize print validate export rate".split()  # noqa: SIM905


def many_tools(**options):
    return [
        Tool.from_schema(
            name=f"{action}_{thing}",
            description=f"{action.title()} one {thing}.",
            parameters={"type": "object", "properties": {"id": {"type": "string"}}},
            handler=lambda arguments, name=f"{action}_{thing}": f"{name} ran",
            effect="read",
            **options,
        )
        for action, thing in itertools.product(ACTIONS, THINGS)
    ]


@tool(effect="read")
def page(number: int) -> str:
    return f"Page {number}. {'Words and more words. ' * 40}"


def offered(request):
    return [spec.name for spec in request.tools.specs]


def results_in(request):
    return [result for each in request.messages if isinstance(each, ToolResults) for result in each.results]


def last_result(request):
    return results_in(request)[-1].content


def handle_in(text):
    return re.search(r"[0-9a-f]{8}-\d+\.\d+", text)[0]


def said_by_user(request):
    return [message.text for message in request.messages if isinstance(message, UserMessage)]


def breaks(requests):
    """How often a request did not extend the one before it."""
    return sum(
        later.messages[: len(earlier.messages)] != earlier.messages for earlier, later in itertools.pairwise(requests)
    )


class Strict(ScriptedModel):
    """Takes only a valid history: each reply's calls are answered in the next message, all of them and in order."""

    async def reply(self, request, emit):
        messages, results = request.messages, results_in(request)
        assert isinstance(messages[0], UserMessage) and not isinstance(messages[-1], Reply)
        for earlier, later in itertools.pairwise(messages):
            asked = [call.id for call in earlier.calls] if isinstance(earlier, Reply) else []
            assert asked == ([result.call_id for result in later.results] if isinstance(later, ToolResults) else [])
        assert len({result.call_id for result in results}) == len(results)
        assert all(result.content for result in results)
        return await super().reply(request, emit)


class Counting(Strict):
    """Counts tokens in a way of its own, and refuses more than `limit` as a provider would."""

    def __init__(self, *turns, window=None, limit=None, bytes_per_token=3, refusal="prompt is too long"):
        super().__init__(*turns, window=window)
        self.limit, self.bytes_per_token, self.refusal = limit or window, bytes_per_token, refusal
        self.tokens, self.refused = [], 0

    async def reply(self, request, emit):
        tokens = 150 + int(request.size / self.bytes_per_token) + 8 * len(request.messages)
        if tokens > self.limit:
            self.refused += 1
            raise ModelError(self.refusal, status=400)
        self.tokens.append(tokens)
        reply = await super().reply(request, emit)
        reply.usage = Usage(tokens, 10)
        return reply
