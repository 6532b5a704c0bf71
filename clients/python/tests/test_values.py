"""Python values on their way to the gate and back."""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict
from uuid import UUID

import pydantic
import pytest
from harness import ALLOW, REFUNDS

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


VALUES = [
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
