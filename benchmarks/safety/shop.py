"""A small agent: two reads, a payment that needs approval, and an answer. `ferrule resume` loads this file."""

from ferrule import Agent, Limits, tool
from ferrule.models import Reply, Text, ToolCall


@tool(effect="read")
async def price(item: str) -> int:
    return 5


@tool(effect="irreversible")
async def pay(amount: int) -> str:
    return "paid"


class Shopper:
    name, window = "shopper", None

    async def reply(self, request, emit) -> Reply:
        script = [
            [ToolCall("a", "price", '{"item":"tea"}'), ToolCall("b", "price", '{"item":"milk"}')],
            [ToolCall("c", "pay", '{"amount":10}')],
            [Text("Bought.")],
        ]
        return Reply(script[len(request.messages) // 2])


def shopper(store=None) -> Agent:
    return Agent(Shopper(), [price, pay], store=store, limits=Limits(irreversible_per_minute=10**9))


agent = shopper()
