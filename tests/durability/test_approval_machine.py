"""Random sequences of approve, deny, edit, expire, cancel, resume and continue, against a simple reference model.

The model asks for two payments in one reply. The second must wait for the first, and needs its own approval.
"""

import asyncio
import time
from dataclasses import dataclass, field
from unittest import mock

import pytest
from hypothesis import event, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from ferrule import Agent, Runtime, tool
from ferrule.errors import RunError, UsageError
from ferrule.models import ToolCall
from ferrule.policy import Range, Restrict
from ferrule.records import verify
from ferrule.store import open_store
from tests.agent.context import Strict

HOUR, LIMIT = 3600, 100
which = st.integers(0, 1)


@dataclass
class Payment:
    """The reference model of one call."""

    to: str
    request: str
    amount: int = 10
    verdict: str | None = None
    ending: str | None = None
    """"ok" or an error's code."""


@dataclass
class Reference:
    payments: list[Payment] = field(default_factory=list)
    paid: list[tuple[str, int]] = field(default_factory=list)
    is_expired: bool = False

    @property
    def open(self):
        return [each for each in self.payments if not (each.verdict or each.ending or self.is_expired)]

    def resume(self, *, is_cancelled):
        """Whether it was cancelled, which happens just after the first money to move has moved."""
        is_waiting = has_failed = False
        for each in self.payments:
            if each.ending:
                pass
            elif has_failed:
                each.ending = "skipped"
            elif each.amount > LIMIT:
                each.ending = "not_allowed"
            elif each.verdict == "denied":
                each.ending = "denied"
            elif each.verdict is None and self.is_expired:
                each.ending = "expired"
            elif each.verdict is None or is_waiting:
                is_waiting = True
            else:
                self.paid.append((each.to, each.amount))
                each.ending = "unknown" if is_cancelled else "ok"
                if is_cancelled:
                    return True
            has_failed = has_failed or each.ending in ("not_allowed", "unknown")
        return False

    def close(self):
        for each in self.payments:
            each.ending = each.ending or "not_run"


class Approvals(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.runner, self.store = asyncio.Runner(), open_store("memory")
        self.ahead, self.paid, self.runs, self.task_to_cancel = 0, [], 0, None
        real_time = time.time
        self.clock = mock.patch("time.time", lambda: real_time() + self.ahead)
        self.clock.start()

        async def pay(to: str, amount: int) -> str:
            self.paid.append((to, amount))
            if self.task_to_cancel:
                self.task_to_cancel.cancel()
                await asyncio.Event().wait()
            return "paid"

        self.pay = tool(pay, effect="irreversible", expires=HOUR)
        self.reference = Reference()
        self.restart()

    def teardown(self):
        try:
            assert self.runner.run(verify(self.store)).problems == []
        finally:
            self.clock.stop()
            self.runner.close()

    @rule()
    def restart(self):
        self.runtime = Runtime([self.pay], store=self.store, policy=Restrict("pay", amount=Range(1, LIMIT)))
        self.agent = Agent(Strict.by_prompt({"Pay.": [lambda request: self.calls, "Finished."]}), self.runtime)

    @initialize(way=st.sampled_from(["agent", "execute"]))
    def begin(self, way):
        self.way = way
        self._ask()

    def _ask(self, **options):
        self.runs += 1
        self.run_id, payees = f"run{self.runs}", [f"{name}{self.runs}" for name in ("ana", "bo")]
        self.calls = [ToolCall(to, "pay", f'{{"to":"{to}","amount":10}}') for to in payees]
        outcomes = self.runner.run(self._go_on(**options))
        payments = [Payment(to, outcome.request.id) for to, outcome in zip(payees, outcomes, strict=True)]
        self.reference = Reference(payments, self.reference.paid)

    async def _go_on(self, **options):
        if self.way == "execute":
            return await self.runtime.execute(self.calls, run_id=self.run_id)
        result = await self.agent.run("Pay.", run_id=self.run_id, **options)
        assert result.status == ("paused" if result.pending else "done")
        return result.outcomes

    # One rule, since Hypothesis turns rules off at random and so would seldom follow an answer with a resume.
    @rule(index=which, answer=st.sampled_from(["approve", "deny", 1, LIMIT, LIMIT + 1]), then_resumes=st.booleans())
    def approve_deny_or_edit(self, index, answer, then_resumes):
        payment, edits = self.reference.payments[index], {} if isinstance(answer, str) else {"amount": answer}
        if answer == "deny":
            answering = self.runtime.deny(payment.request, by="cy")
        else:
            answering = self.runtime.approve(payment.request, by="cy", arguments=edits)
        if payment in self.reference.open:
            self.runner.run(answering)
            payment.verdict = "denied" if answer == "deny" else "approved"
            payment.amount = edits.get("amount", payment.amount)
        else:
            with pytest.raises(RunError):
                self.runner.run(answering)
        if then_resumes:
            self.resume(is_cancelled=False)

    @rule(index=which)
    def edit_badly(self, index):
        with pytest.raises((UsageError, RunError)):
            self.runner.run(
                self.runtime.approve(self.reference.payments[index].request, "cy", arguments={"amount": []})
            )

    @precondition(lambda self: not self.reference.is_expired)
    @rule()
    def expire(self):
        self.ahead += HOUR + 1
        self.reference.is_expired = True

    @rule(is_cancelled=st.booleans())
    def resume(self, is_cancelled):
        async def resume():
            task = asyncio.create_task(self._go_on())
            self.task_to_cancel = task if is_cancelled else None
            await asyncio.wait([task])
            self.task_to_cancel = None
            return task

        task = self.runner.run(resume())
        assert task.cancelled() == self.reference.resume(is_cancelled=is_cancelled)
        if not task.cancelled():
            self._compare(task.result())

    def _compare(self, outcomes):
        endings = [None if each.status == "pending" else each.code or "ok" for each in outcomes]
        assert endings == [each.ending for each in self.reference.payments]
        for ending in endings:
            event(f"{self.way}: {ending or 'pending'}")

    @precondition(lambda self: self.way == "agent")
    @rule()
    def continue_with_a_new_message(self):
        earlier_id, earlier, calls = self.run_id, self.reference, self.calls
        earlier.close()
        self._ask(after=earlier_id)
        # The earlier run can never act again, whatever had been approved in it.
        result = self.runner.run(self.agent.resume(earlier_id))
        assert result.status == "done" or result.reason == "continued"
        assert [each.call_id for each in result.outcomes] == [call.id for call in calls]
        assert [each.code or "ok" for each in result.outcomes] == [each.ending for each in earlier.payments]

    @precondition(lambda self: self.way == "execute" and not self.reference.open)
    @rule()
    def start_another(self):
        self._ask()

    @invariant()
    def only_what_was_approved_is_paid_and_only_once(self):
        assert self.paid == self.reference.paid

    @invariant()
    def the_open_requests_are_listed(self):
        listed = [request.id for request in self.runner.run(self.runtime.pending())]
        assert listed == [each.request for each in self.reference.open]


TestApprovals = Approvals.TestCase
TestApprovals.settings = settings(max_examples=200, stateful_step_count=30)
