"""Python values on their way to the gate and back."""

from __future__ import annotations

import enum
import math
import subprocess
import sys
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, Literal, NamedTuple, TypedDict
from uuid import UUID

import pydantic
import pytest
from harness import ALLOW, REFUNDS, SOURCES

from stepgate_sdk import InvalidCall, Pending, Refused


class Speed(enum.Enum):
    FAST = "fast"


class Address(TypedDict, total=False):
    city: str
    since: date


@dataclass
class Line:
    price: Decimal
    parts: list[Line] = field(default_factory=list)
    count: int = None


class Customer(pydantic.BaseModel):
    name: str = pydantic.Field(alias="fullName")
    credit: Decimal
    site: pydantic.AnyUrl | None = None


class Upload(pydantic.BaseModel):
    data: bytes
    day: date


VALUES = [
    (bytes, b"\xff\x00"),
    (bytes, b"data:application/octet-stream;base64,AA=="),
    (bytearray, bytearray(b"a\x00c")),
    (str | bytes, b"\xff"),
    (Upload, Upload(data=b"\x89PNG", day=date(2030, 1, 2))),
    (float, 3),
    (int | None, None),
    (Literal["a", 2], 2),
    (Speed, Speed.FAST),
    (Annotated[list[UUID], "ids"], [UUID(int=7)]),
    (tuple[int, Path], (1, Path("/a"))),
    (tuple[date, ...], (date(2030, 1, 2),)),
    (frozenset[str], frozenset("ab")),
    (dict[int, Decimal], {1: Decimal("19.99")}),
    (datetime, datetime(2030, 1, 2, 3, 4, 5, 6, timezone.utc)),
    (timedelta, timedelta(hours=2)),
    (Decimal, Decimal("1234.123456789012345678")),
    (Address, {"since": date(2030, 1, 2)}),
    (Line, Line(Decimal("0.1"), [Line(Decimal(2))])),
    (Customer | None, Customer(fullName="Ann", credit=Decimal("0.3"), site="https://a.example/")),
    ("NotDefinedAnywhere", {"a": [1]}),
]


def test_ordinary_values_pass_their_schema_and_are_replayed_as_they_were(project):
    gate = project.gate(ALLOW)
    for number, (annotation, value) in enumerate(VALUES):

        def echo(value):
            project.pay()
            return value

        echo.__annotations__ = {"value": annotation, "return": annotation}
        tool = gate.tool(echo, name=f"echo{number}", key=lambda **_: "k")
        assert tool(value) is value
        assert tool(value) == value
    assert len(project.payments()) == len(VALUES)


def test_odd_signatures_pass_their_schema(project):
    unset = object()

    @project.gate(ALLOW).tool
    def odd(a: int, /, *rest: str, limit: int = None, mark: Any = unset, **more: float):  # noqa: RUF013
        return a, rest, limit, mark, more

    assert odd(1, "x", extra=2) == (1, ("x",), None, unset, {"extra": 2})
    with pytest.raises(Refused, match="INVALID"):
        odd(1, extra="two")


def test_rules_and_caps_count_decimals(project):
    gate = project.gate(REFUNDS)

    @gate.tool
    def refund(amount: Decimal) -> Decimal:
        return amount

    with gate.conversation("t", user="hank"):
        assert refund(Decimal("19.90")) + refund(Decimal("10.10")) == 30
        with pytest.raises(Refused, match="each-customer"):
            refund(Decimal("0.01"))
    with gate.conversation("u", user="ann"), pytest.raises(Refused):
        refund(Decimal("20.00000000000000000001"))


def test_an_edit_comes_back_in_the_annotated_types(project):
    gate = project.gate()

    @gate.tool
    def ship(line: Line, to: Address, speed: Speed | None = None):
        return line, to, speed

    line, to = Line(Decimal(9)), {"city": "Oslo"}
    with pytest.raises(Pending) as pending:
        ship(line, to)
    project.approve(pending.value.id, line={"price": 4.1}, to=to, speed="fast")
    result = ship(line, to)
    assert result == (Line(Decimal("4.1")), to, Speed.FAST)
    assert result[1] is to


def test_an_edit_that_cannot_be_converted_runs_nothing(project):
    gate = project.gate()

    @gate.tool
    def pay(amount: Decimal):
        project.pay()

    with pytest.raises(Pending) as pending:
        pay(Decimal(9))
    project.approve(pending.value.id, amount="nine")
    with pytest.raises(InvalidCall, match="amount"):
        pay(Decimal(9))
    assert gate.wait(pending.value.id).code == "failed"
    assert project.payments() == []


def test_any_result_is_returned_and_recorded_as_a_success(project):
    gate = project.gate(ALLOW)
    cycle = [1]
    cycle.append(cycle)
    deep = []
    for _ in range(5000):
        deep = [deep]

    def recorded(name, result):
        assert gate.call(name, {}, lambda _: result, key="k") is result
        return gate.call(name, {}, lambda _: pytest.fail("ran twice"), key="k")

    assert recorded("odd", [object(), math.nan, "a\ud800", 2**70, cycle]) == [
        "<object object>",
        "nan",
        "a\\ud800",
        str(2**70),
        [1, "<circular reference>"],
    ]
    assert "[[[[" in str(recorded("deep", deep))
    assert recorded("big", "x" * 9_000_000).startswith("[The result had 9000002 bytes.")


@pytest.mark.parametrize(
    ("setup", "value"),
    [
        ("sys.modules['pydantic'] = sys.modules['pydantic_core'] = None", "b'abc'"),
        ("from datetime import timedelta", "timedelta(hours=2)"),
    ],
)
def test_values_are_replayed_in_a_program_that_has_not_imported_pydantic(project, setup, value):
    project.configure(ALLOW)
    program = f"""
import sys
sys.path.insert(0, {SOURCES!r})
{setup}
from stepgate_sdk import Gate
value = {value}
@Gate().tool
def echo(it: type(value)) -> type(value):
    print("ran")
    return it
assert echo(value) == echo(value) == value
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "ran\n"), done.stderr


def test_credential_headers_stay_out_of_the_record_and_in_the_first_result(project):
    gate = project.gate(ALLOW)

    class Sent(NamedTuple):
        headers: list

    def response(secret):
        return {
            "data": {"cookie": "oatmeal"},
            "headers": {"set-cookie": [secret], "etag": "1"},
            "request": Sent([(b"Authorization", secret)]),
            "config": SimpleNamespace(headers={"X-API-Key": secret, "Accept": "*"}),
        }

    assert gate.call("get", {}, lambda _: response("hunter2"), key="k") == response("hunter2")
    assert gate.call("get", {}, pytest.fail, key="k") == {
        "data": {"cookie": "oatmeal"},
        "headers": {"set-cookie": ["[redacted]"], "etag": "1"},
        "request": [[["Authorization", "[redacted]"]]],
        "config": "namespace(headers={'X-API-Key': '[redacted]', 'Accept': '*'})",
    }


def test_an_ignored_parameter_is_passed_through_and_not_sent(project):
    gate = project.gate()

    def pay(db: object, amount: int):
        return db.name, amount

    with pytest.raises(InvalidCall, match=r'argument db .*ignore=\["db"\]'):
        gate.tool(pay)(object(), 9)
    with pytest.raises(TypeError, match="no parameter `bd`"):
        gate.tool(pay, ignore=["bd"])
    tool = gate.tool(pay, ignore=["db"], key=lambda amount: amount)
    with pytest.raises(Pending) as pending:
        tool(SimpleNamespace(name="first"), 9)
    assert "first" not in str(project.approvals())
    project.approve(pending.value.id, amount=5)
    assert tool(SimpleNamespace(name="second"), 9) == ("second", 5)


def test_integers_and_uuids_name_a_conversation_and_other_values_are_refused_at_once(project):
    team = UUID(int=7)
    gate = project.gate(
        f"""{ALLOW}when = "run.requester == '42' && run.labels.team == '{team}'"\n"""
    )
    with gate.conversation(12, user=42, labels={"team": team}) as chat:
        chat.user_said("Hello.")
        assert gate.call("greet", {}, lambda _: "Hello.") == "Hello."
    for name, given in [
        ("id", {"id": 1.5}),
        ("user", {"user": True}),
        ("team", {"labels": {"team": None}}),
        ("labels", {"labels": ["eu"]}),
    ]:
        with pytest.raises(TypeError, match=f"`{name}`"):
            gate.conversation(**given)
