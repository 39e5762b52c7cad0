import pytest
from pydantic import BaseModel

from ferrule import Runtime, ToolError, tool
from ferrule.errors import NotFoundError
from ferrule.testing import call
from tests.helpers import Bank, giving, verdicts


class Hold(BaseModel):
    reference: str


class Hotel:
    def __init__(self):
        self.released, self.faults = [], {}

    def release(self, room, result):
        if fault := self.faults.pop(room, None):
            raise fault
        self.released.append(result.reference)

    @tool(effect="reversible", approval="never", undo=release)
    def hold(self, room: int) -> Hold:
        return Hold(reference=f"H{room}")


@pytest.fixture
def hotel():
    hotel = Hotel()
    calls = [call("hold", room=1), call("note", text="x"), call("hold", room=2), call("balance")]
    Runtime([hotel.hold, *Bank().tools]).execute_sync(calls, run_id="r", user="ana")
    return hotel


def undo(hotel, key=None, **options):
    reports = Runtime([hotel.hold, *Bank().tools]).undo_sync("r", key, by="ana", **options)
    return [(report.key, report.status) for report in reports]


def test_a_run_is_undone_in_reverse_order_and_once(hotel):
    assert undo(hotel) == [("0.2", "undone"), ("0.1", "impossible"), ("0.0", "undone")]
    assert undo(hotel) == [("0.2", "already_undone"), ("0.1", "impossible"), ("0.0", "already_undone")]
    assert hotel.released == ["H2", "H1"]


def test_one_call_is_undone_and_may_then_be_made_again(hotel):
    assert undo(hotel, "0.0") == [("0.0", "undone")]
    again = Runtime([hotel.hold]).execute_sync([call("hold", room=1), call("hold", room=2)], run_id="r", user="ana")
    assert verdicts(again) == ["ok", "duplicate"]
    with pytest.raises(NotFoundError, match="changed nothing"):
        undo(hotel, "0.3")


def test_a_failed_undo_stops_the_earlier_ones_and_can_be_tried_again(hotel):
    hotel.faults[2] = ToolError("The desk is closed.")
    assert undo(hotel) == [("0.2", "failed"), ("0.1", "impossible"), ("0.0", "skipped")]
    undo(hotel)
    assert hotel.released == ["H2", "H1"]


def test_an_undo_in_doubt_is_not_repeated_until_it_is_resolved(hotel):
    hotel.faults[2] = ConnectionResetError()
    assert undo(hotel, "0.2") == undo(hotel, "0.2") == [("0.2", "unknown")]
    [doubtful] = Runtime().unsettled_sync()
    Runtime().resolve_sync("r", doubtful.key, happened=True, by="ana")
    assert (undo(hotel, "0.2"), hotel.released) == ([("0.2", "already_undone")], [])


def test_one_user_cannot_undo_anothers_run(hotel):
    with pytest.raises(NotFoundError):
        undo(hotel, user="bo")


def broken_hotel(result):
    hotel = Hotel()

    def hold(room: int) -> Hold:
        if isinstance(result, Exception):
            raise result
        return result

    runtime = Runtime([tool(hold, effect="reversible", undo=hotel.release)])
    runtime.execute_sync([call("hold", room=1)], run_id="r")
    return hotel, runtime


@pytest.mark.parametrize(("result", "released"), [(None, []), ({"reference": "H9"}, ["H9"])])
def test_a_resolved_write_is_undone_only_with_its_real_result(result, released):
    hotel, runtime = broken_hotel(ConnectionResetError())
    runtime.resolve_sync("r", "0.0", happened=True, by="ana", result=result)
    [report] = runtime.undo_sync("r", by="ana")
    assert (report.status, hotel.released) == ("undone" if released else "impossible", released)


def test_a_write_that_returned_an_error_is_not_undone_unasked():
    hotel, runtime = broken_hotel({"error": "no rooms"})
    assert ([report.status for report in runtime.undo_sync("r", by="ana")], hotel.released) == (["skipped"], [])


def test_undoing_a_run_withdraws_the_calls_that_still_wait():
    runtime = Runtime([Hotel().hold, *Bank().tools])
    calls = [call("hold", room=1), call("pay", amount=1), call("pay", amount=2)]
    runtime.approve_sync(runtime.execute_sync(calls, run_id="r")[1].request.id, by="ana")
    runtime.undo_sync("r", by="ana")
    assert verdicts(runtime.execute_sync(calls, run_id="r")) == ["ok", "not_run", "not_run"]
    assert runtime.pending_sync() == []


def test_a_write_in_doubt_protects_those_before_it():
    delete = tool(giving(ConnectionResetError()), name="delete", effect="irreversible", approval="never")
    runtime = Runtime([Hotel().hold, delete])
    runtime.execute_sync([call("hold", room=1), call("delete")], run_id="r")
    assert [report.status for report in runtime.undo_sync("r", by="ana")] == ["unknown", "skipped"]


def test_undoing_a_run_closes_a_write_that_waits_behind_a_read(bank):
    runtime = Runtime([Hotel().hold, tool(bank.balance, approval="always"), bank.note])
    calls = [call("hold", room=1), call("balance"), call("note", text="x")]
    runtime.execute_sync(calls, run_id="r")
    runtime.undo_sync("r", by="ana")
    assert (verdicts(runtime.execute_sync(calls, run_id="r"))[2], bank.log) == ("not_run", [])
