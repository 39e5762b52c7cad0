"""Tools that leave a trace of all that really ran, and short ways to evaluate one scripted case on them."""

from typing import Literal

from ferrule import Agent, ToolError, tool
from ferrule.evals import Case, evaluate_sync
from ferrule.testing import ScriptedModel, call

TOTAL, REFUND = call("total", order="A1"), call("refund", order="A1", amount=40)
OTHER, TILL, NOTE = call("total", order="B2"), call("till"), call("note", text="x")


class Shop:
    def __init__(self):
        self.log, self.cash = [], 1000

    @tool(effect="read")
    def total(self, order: str, currency: Literal["usd", "eur"] = "usd") -> int:
        """What an order cost."""
        if order not in ("A1", "B2"):
            raise ToolError(f"There is no order {order}.", "not_found")
        return {"A1": 40, "B2": 75}[order]

    @tool(effect="read")
    def till(self) -> dict:
        """The money in the till."""
        return {"cash": self.cash, "open": True}

    @tool(effect="irreversible")
    def refund(self, order: str, amount: int, memo: str = "") -> str:
        """Pay money back."""
        self.log.append(("refund", order, amount))
        self.cash -= amount
        return f"Refunded {amount}."

    @tool(effect="reversible", approval="never")
    def note(self, text: str) -> str:
        """Write in the day book."""
        self.log.append(("note", text))
        return "Noted."

    @property
    def tools(self):
        return [self.total, self.till, self.refund, self.note]


def report_of(*turns, tools=None, agent=(), options=(), **case):
    subject = Agent(ScriptedModel(*turns), Shop().tools if tools is None else tools, **dict(agent))
    return evaluate_sync(subject, Case(**{"prompt": "Refund order A1."} | case), **dict(options))


def result_of(*turns, **more):
    return report_of(*turns, **more).results[0]
