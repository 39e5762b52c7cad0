"""The values that results hold, read once, in time that grows with their length."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ferrule.faithfulness.mentions import Date, Id, Quantity, Time, mentions
from ferrule.faithfulness.units import SPELLINGS, Unit, unit_in_key, units_declared
from ferrule.text import Json, parsed

_NAMES_UNIT = re.compile(r"unit|currency|scale", re.I)
_NAMES_ID = re.compile(r"(?:^|_)(?:id|zip|postcode|sku)$|[a-z]I[dD]$")
_HEADING_UNIT = re.compile(rf"(?:\bin |[(\[])°?((?=\w\w|(?<=°)|[$€£])(?i:{SPELLINGS})s?)(?![\w/])")
_MAY_HOLD_VALUES = re.compile(r"\d| ")
_SECONDS_OF_OUR_TIME = (1e9, 4e9)
_LARGEST = 1e100


class Label(NamedTuple):
    """What is known of a number's unit."""

    unit: Unit | None = None
    nearby: tuple[Unit, ...] = ()
    """Units declared around it, which may be those of other numbers."""


class Evidence:
    def __init__(self, texts: Iterable[str]) -> None:
        self.columns: defaultdict[tuple[str, Label], list[float]] = defaultdict(list)
        """The numbers, by their key and unit."""
        self.dates: set[tuple[int | None, int, int]] = set()
        self.times: set[int] = set()
        self.ids: set[str] = set()
        self.tables: list[list[Json]] = []
        self.lengths: set[int] = set()
        """Of lists, objects and runs of lines."""
        self._read_already: dict[str, list[Quantity]] = {}
        roots = [parsed(text) for text in texts]
        for root in roots:
            self._read(root, "", ())
        self.tables.append([root for root in roots if isinstance(root, dict)])
        self.text = "\n".join(self._read_already).lower()

    def _read(self, value: Any, key: str, nearby: tuple[Unit, ...]) -> None:
        if isinstance(value, str):
            self._read_text(value, key, nearby)
        elif isinstance(value, list):
            self.lengths.add(len(value))
            if len(rows := [item for item in value if isinstance(item, dict)]) > 1:
                self.tables.append(rows)
            for item in value:
                self._read(item, key, nearby)
        elif isinstance(value, dict):
            self._read_object(value, key, nearby)
        elif type(value) in (int, float) and abs(value) < _LARGEST:
            is_id = type(value) is int and _NAMES_ID.search(key)  # Nobody adds these up.
            if not is_id:
                self.columns[key, Label(unit_in_key(key), nearby)].append(value)
            if is_id or (type(value) is int and value > 9999):
                self.ids.add(str(value))
            if value > _SECONDS_OF_OUR_TIME[0]:
                self._read_timestamp(value)

    def _read_object(self, members: Json, key: str, nearby: tuple[Unit, ...]) -> None:
        declared = [member for name, member in members.items() if _NAMES_UNIT.search(name)]
        spellings = (
            each for member in declared for each in (member.values() if isinstance(member, dict) else [member])
        )
        nearby = (
            tuple(dict.fromkeys(unit for each in spellings if isinstance(each, str) for unit in units_declared(each)))
            or nearby
        )
        # The members of `price_usd` are in dollars, but those of `days` are not in days.
        unit = unit_in_key(key) if not key.isalpha() or not key.islower() else None
        if key and len(kinds := set(map(type, members.values()))) == 1 and kinds != {str}:  # It is a list with names.
            self.lengths.add(len(members))
            self.columns[f"{key}.*", Label(unit, nearby)] += [
                member for member in members.values() if type(member) in (int, float) and abs(member) < _LARGEST
            ]
        for name, member in members.items():
            if name not in self._read_already:
                self._read_text(name, "", ())
            self._read(member, key if unit and not unit_in_key(name) else name, nearby)

    def _read_text(self, text: str, key: str, nearby: tuple[Unit, ...]) -> None:
        if (quantities := self._read_already.get(text)) is None:
            quantities = self._read_already[text] = self._quantities_in(text) if _MAY_HOLD_VALUES.search(text) else []
        if quantities and not nearby and " " in text:
            nearby = tuple(
                unit for spelling in sorted(set(_HEADING_UNIT.findall(text))) for unit in units_declared(spelling)
            )
        for quantity in quantities:
            label = Label(quantity.unit) if quantity.unit else Label(unit_in_key(key), nearby)
            self.columns[key, label].append(quantity.value)
            if quantity.other_value:
                self.columns["", label].append(quantity.other_value)

    def _quantities_in(self, text: str) -> list[Quantity]:
        quantities = []
        if "\n" in text:
            self.lengths.add(len(text.strip().splitlines()))
        for mention in mentions(text):
            if isinstance(mention, Quantity):
                quantities += self._parts_of(mention, text[mention.start : mention.end])
            elif isinstance(mention, Date):
                self.dates.update(mention.readings)
            elif isinstance(mention, Time):
                self.times.update(mention.readings)
            elif isinstance(mention, Id):
                self.ids.add(mention.text.lower())
        return quantities

    def _parts_of(self, quantity: Quantity, written: str) -> list[Quantity]:
        """In a table, "12,340" or "12 340" may be two cells."""
        if quantity.value > _SECONDS_OF_OUR_TIME[0]:
            self._read_timestamp(quantity.value)
        if len(cells := re.split("[, ]", written)) > 1 and not quantity.unit:
            for cell in cells:
                with contextlib.suppress(ValueError):
                    self.columns["cell", Label()].append(float(cell))
        return [quantity] if abs(quantity.value) < _LARGEST else []

    def _read_timestamp(self, number: float) -> None:
        for seconds in (number, number / 1000):
            if _SECONDS_OF_OUR_TIME[0] < seconds < _SECONDS_OF_OUR_TIME[1]:
                moment = datetime.fromtimestamp(seconds, UTC)
                self.dates.add((moment.year, moment.month, moment.day))
                self.times.add(moment.hour * 60 + moment.minute)
