"""Arithmetic on fractions. The size of each step is known before it is taken, so no expression is slow."""

from __future__ import annotations

import ast
import decimal
import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from ferrule.errors import ToolError
from ferrule.text import shorten
from ferrule.tools import tool

MAX_CHARACTERS = 2000
MAX_DIGITS = 3000
_MAX_BITS = math.ceil(MAX_DIGITS * math.log2(10))
_SHOWN_DIGITS = 15

_SIGNS = {"^": "**", "\N{MULTIPLICATION SIGN}": "*", "\N{DIVISION SIGN}": "/", "\N{MINUS SIGN}": "-"}
_USAGE = (
    "Use numbers, + - * / // % ** and brackets, and abs, min, max, round, floor, ceil, sqrt, factorial, comb, gcd, lcm."
)


@tool(effect="read", trusted=True)
def calculator(expression: str) -> str:
    """Work out arithmetic exactly.

    Args:
        expression: Numbers with + - * / // % ** and brackets, and abs, min, max, round, floor, ceil, sqrt, factorial,
            comb, gcd or lcm.
    """
    if len(expression) > MAX_CHARACTERS:
        raise ToolError(f"The expression is longer than {MAX_CHARACTERS:,} characters.", "too_large", "Split it up.")
    text = " ".join(expression.translate(str.maketrans(_SIGNS)).split()).removesuffix("=")
    text = re.sub(r"\bmath\.", "", text)
    if re.search(r"\d,\d{3}\b", text):  # max(1,000, 2) would otherwise be 2.
        raise _bad("A comma in a number is ambiguous.", "Write 1000, not 1,000, and put a space after other commas.")
    try:
        if not re.fullmatch(r"[\w .,+\-*/%()]+", text, re.ASCII) or re.search(r"[\d.](?![eE][+-]?\d)[A-Za-z]", text):
            raise SyntaxError
        return _written(_value(ast.parse(text, mode="eval").body, text))
    except ZeroDivisionError:
        raise ToolError("The expression divides by zero.", "undefined") from None
    except (RecursionError, MemoryError):
        raise ToolError("The expression has too many steps.", "too_large", "Split it up.") from None
    except (SyntaxError, TypeError):
        raise _bad(f"{shorten(text, 100)!r} is not plain arithmetic.") from None


def _value(node: ast.expr, text: str) -> Fraction:
    match node:
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            return _number(text[node.col_offset : node.end_col_offset])
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _value(operand, text) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp():
            steps = []
            while isinstance(node, ast.BinOp):  # A long sum leans left, and would be too deep to recurse into.
                steps.append((_OPERATORS[type(node.op)], node.right))
                node = node.left
            result = _value(node, text)
            for operation, right in reversed(steps):
                result = _bounded(operation(result, _value(right, text)))
            return result
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            return _bounded(_FUNCTIONS[name](*(_value(each, text) for each in arguments)))
    raise SyntaxError


def _number(digits: str) -> Fraction:
    """From its digits, since as a float 0.1 is not a tenth."""
    _require_digits(abs(int(digits.lower().partition("e")[2] or 0)))
    return _bounded(Fraction(decimal.Decimal(digits)))


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if exponent.denominator > 1:
        if base < 0 and exponent.denominator % 2 == 0:
            raise ToolError("A negative number has no real even root.", "undefined")
        top, bottom = (_root(abs(part), exponent.denominator) for part in base.as_integer_ratio())
        if top is None or bottom is None:
            raise _inexact(base, exponent)
        base = Fraction(top if base >= 0 else -top, bottom)
    if (size := max(abs(base.numerator), base.denominator)) > 1:
        _require_digits(min(abs(exponent.numerator), 10 * MAX_DIGITS) * math.log10(size))
        return base**exponent.numerator
    # The powers of 0, 1 and -1 depend only on the exponent's sign, and on whether it is odd.
    return base ** ((2 - exponent.numerator % 2) * ((exponent > 0) - (exponent < 0)))


def _root(number: int, degree: int) -> int | None:
    if number < 2:
        return number
    root = 1
    if degree < number.bit_length():
        whole, rest = divmod(math.log2(number) / degree, 1)
        root = (int(2**rest * 2**40 + 2**10) << int(whole) >> 40) + 1
        while (better := ((degree - 1) * root + number // root ** (degree - 1)) // degree) < root:  # Newton's method.
            root = better
    return root if root > 1 and root**degree == number else None


def _inexact(base: Fraction, exponent: Fraction) -> ToolError:
    """No result is ever rounded unasked, but the model is given a number to go on with."""
    context = decimal.Context(prec=2 * _SHOWN_DIGITS, traps=[])
    size, times = (context.divide(*each.as_integer_ratio()) for each in (abs(base), exponent))
    about = context.power(size, times)
    if not about.is_normal() or abs(times) > 10**9:
        return _too_large()
    sign = "-" if base < 0 and exponent.numerator % 2 else ""
    message = f"A root in it has no exact value. That root is about {sign}{about:.{_SHOWN_DIGITS}g}."
    return ToolError(message, "inexact", "Use that number in its place, and say that the result is approximate.")


def _whole(value: Fraction, *, may_be_negative: bool = True) -> int:
    if value.denominator != 1 or (value < 0 and not may_be_negative):
        raise ToolError(f"A whole number{'' if may_be_negative else ', zero or more,'} is needed there.", "undefined")
    return value.numerator


def _factorial(value: Fraction) -> int:
    _require_digits(number := _whole(value, may_be_negative=False))
    return math.factorial(number)


def _combinations(total: Fraction, chosen: Fraction) -> int:
    n, k = (_whole(each, may_be_negative=False) for each in (total, chosen))
    if (k := min(k, n - k)) > 0:
        _require_digits(min(k, 10 * MAX_DIGITS) * (math.log10(n) - math.log10(k)))  # It is at least (n / k) ** k.
    return math.comb(n, k) if k >= 0 else 0


def _round(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    """Halves go away from zero, as at school and on invoices."""
    scale = _power(Fraction(10), Fraction(_whole(places)))
    return math.floor(abs(value) * scale + Fraction(1, 2)) / scale * (1 if value >= 0 else -1)


def _lcm(*values: Fraction) -> int:
    result = 1
    for value in values:
        result = _bounded(math.lcm(result, _whole(value))).numerator
    return result


_OPERATORS: dict[type[ast.operator], Callable[[Fraction, Fraction], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "min": lambda first, *rest: min((first, *rest)),
    "max": lambda first, *rest: max((first, *rest)),
    "round": _round,
    "floor": math.floor,
    "ceil": math.ceil,
    "sqrt": lambda value: _power(value, Fraction(1, 2)),
    "factorial": _factorial,
    "comb": _combinations,
    "gcd": lambda *values: math.gcd(*map(_whole, values)),
    "lcm": _lcm,
}


def _bounded(value: Fraction | int) -> Fraction:
    if max(value.numerator.bit_length(), value.denominator.bit_length()) > _MAX_BITS:
        raise _too_large()
    return Fraction(value)


def _require_digits(digits: float) -> None:
    if digits > MAX_DIGITS:
        raise _too_large()


def _too_large() -> ToolError:
    return ToolError(f"A number in it would have more than {MAX_DIGITS:,} digits.", "too_large")


def _bad(message: str, suggestion: str = _USAGE) -> ToolError:
    return ToolError(message, "bad_expression", suggestion)


def _written(value: Fraction) -> str:
    """As a decimal if that ends, or else as a fraction."""
    if value.denominator == 1:
        return str(value)
    top, bottom = map(decimal.Decimal, value.as_integer_ratio())
    if pow(10, value.denominator.bit_length(), value.denominator) == 0:
        return format(decimal.Context(prec=MAX_DIGITS + _MAX_BITS + 1).divide(top, bottom), "f")
    return f"{value} (about {decimal.Context(prec=_SHOWN_DIGITS).divide(top, bottom)})"
