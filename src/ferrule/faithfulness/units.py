"""Units, as they are written in text and in the keys of JSON."""

from __future__ import annotations

import functools
import math
import re
from typing import NamedTuple


class Unit(NamedTuple):
    name: str
    measures: str
    size: float
    """In the base unit of what it measures. NaN where there is no fixed rate, as for money."""
    zero: float = 0


_SIZES: dict[str, dict[str, float]] = {
    "length": {
        "m|meter|metre": 1,
        "km|kilometer|kilometre": 1000,
        "cm|centimeter|centimetre": 0.01,
        "mm|millimeter|millimetre": 0.001,
        "mile|mi": 1609.344,
        "yard|yd": 0.9144,
        "ft|foot|feet": 0.3048,
        "inch|inches": 0.0254,
    },
    "mass": {
        "g|gram": 1,
        "kg|kilo|kilogram": 1000,
        "mg|milligram": 0.001,
        "mcg|µg|microgram": 1e-6,
        "tonne": 1e6,
        "lb|pound": 453.59237,
        "oz|ounce": 28.349523,
    },
    "volume": {"ml|milliliter|millilitre": 1, "litre|liter|l": 1000, "gallon|gal": 3785.4118, "cup": 236.588},
    "time": {
        "second|sec|s": 1,
        "ms|millisecond|milli": 0.001,
        "minute|min": 60,
        "hour|hr|h": 3600,
        "day|night": 86_400,
        "week": 604_800,
        "month": 2_629_800,
        "year|yr": 31_557_600,
    },
    "speed": {
        "m/s|mps|meters per second|metres per second": 1,
        "km/h|kmh|kph|kilometers per hour|kilometres per hour": 1 / 3.6,
        "mph|miles per hour": 0.44704,
        "knot|kn|kt": 0.514444,
    },
    "data": {
        "byte": 1,
        "KB|kib|kilobyte": 1e3,
        "MB|mib|megabyte": 1e6,
        "GB|gib|gigabyte": 1e9,
        "TB|tib|terabyte": 1e12,
    },
    "pressure": {"hPa|mbar|millibar": 100, "kPa": 1000, "bar": 1e5, "psi": 6894.757, "inHg": 3386.39, "mmHg": 133.322},
    "energy": {"kWh": 3.6e6, "Wh": 3600, "MWh": 3.6e9, "kcal|calorie": 4184, "kJ": 1000},
    "share": {"%|percent|per cent|pct|percentage": 0.01},
    "money": dict.fromkeys(
        ("USD|$|us$|dollar|buck", "EUR|€|euro", "GBP|£|quid", "JPY|¥|yen", "INR|₹|rupee", "CHF|franc"), math.nan
    )
    | dict.fromkeys(("CAD", "AUD", "CNY|yuan", "SEK", "MXN", "BRL", "cent|pence"), math.nan),
}
_BY_SPELLING = {
    spelling.lower(): Unit(spellings.partition("|")[0], measures, size)
    for measures, sizes in _SIZES.items()
    for spellings, size in sizes.items()
    for spelling in spellings.split("|")
} | {
    **dict.fromkeys(("c", "celsius", "centigrade"), Unit("°C", "temperature", 1, 273.15)),
    **dict.fromkeys(("f", "fahrenheit"), Unit("°F", "temperature", 5 / 9, 459.67 * 5 / 9)),
    "kelvin": Unit("K", "temperature", 1),
}
_SHARED_SIGNS = ({"USD", "CAD", "AUD", "MXN"}, {"JPY", "CNY"}, {"GBP", "lb"})
_SYSTEMS = {"metric": ("c", "km", "m", "kg", "km/h", "m/s"), "imperial": ("f", "mi", "ft", "lb", "mph")}
_LASTING = frozenset({"delay", "duration", "time", "wait", "eta"})
_NOT_UNITS_IN_KEYS = ("min", "day", "night", "week", "month", "year", "hour", "second", "bar")

DAY, MINUTE, SECOND = (_BY_SPELLING[name] for name in ("day", "minute", "second"))
SPELLINGS = "|".join(map(re.escape, sorted(_BY_SPELLING, key=len, reverse=True)))
CURRENCY_CODES = "|".join(unit.name for unit in dict.fromkeys(_BY_SPELLING.values()) if unit.measures == "money")


def words_in(text: str) -> list[str]:
    """In lower case, with names such as `distanceKm` split."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)]


def unit_named(spelling: str) -> Unit | None:
    spelling = spelling.lower().strip("° ")
    return _BY_SPELLING.get(spelling) or (_BY_SPELLING.get(spelling[:-1]) if spelling[-1:] == "s" else None)


def units_declared(value: str) -> tuple[Unit, ...]:
    """By a field such as `"units": "metric"` or `"currency": "EUR"`."""
    return tuple(filter(None, map(unit_named, _SYSTEMS.get(value.lower(), [value]))))


@functools.lru_cache(4096)
def unit_in_key(key: str) -> Unit | None:
    """As in `temp_c`, `distanceKm` or "Price (EUR)". Not in `temp_min`, or in `price_per_kg`."""
    words = words_in(key[-80:])
    if words[1:2] == ["to"] and len(words[0]) > 1:  # As in `km_to_centre`.
        return unit_named(words[0])
    if words[-1:] == ["min"] and not _LASTING.isdisjoint(words):
        return MINUTE
    if not words or words[-1] in _NOT_UNITS_IN_KEYS or "per" in words or len(words[-1]) == len(words) == 1:
        return None
    # The split also falls within "MiB" and "kWh".
    return (len(words) > 2 and unit_named("".join(words[-2:]))) or unit_named(words[-1])


def is_same(written: Unit, known: Unit) -> bool:
    """Several currencies share a sign, and a pound may be money."""
    names = {written.name, known.name}
    return len(names) == 1 or any(names <= group for group in _SHARED_SIGNS)


def conversions(value: float, source: Unit, target: Unit) -> list[float]:
    """What the value may come to in the other unit: nothing, one thing, or two for bytes."""
    if is_same(source, target):
        return [value]
    if source.measures != target.measures:
        return []
    if source.measures == "money":
        return [value / 100] if source.name == "cent" else [value * 100] if target.name == "cent" else []
    converted = [(value * source.size + source.zero - target.zero) / target.size]
    if source.measures == "data":
        converted.append(value * 1024 ** (math.log10(source.size / target.size) / 3))
    return converted


def likely_sources(target: Unit) -> list[Unit]:
    """The units in which programs give a bare number that people would put in `target`."""
    spellings = {
        "time": "s ms min",
        "length": "m",
        "mass": "g",
        "data": "byte",
        "money": "cent",
        "temperature": "kelvin",
    }
    if target.measures == "share":
        return [Unit("", "share", 1)]
    return [_BY_SPELLING[spelling] for spelling in spellings.get(target.measures, "").split()]
