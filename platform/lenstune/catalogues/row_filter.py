"""Choosing rows by a condition that a user writes. It is parsed, and never run as code."""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from astropy.table import Table

from lenstune.catalogues.columns import distinct_text, named_column
from lenstune.catalogues.measurements import Measurements
from lenstune.errors import UserError

__all__ = ["RowFilter"]

MAX_LENGTH = 1000

_TOKEN = re.compile(
    r"""(?P<text>'[^']*'|"[^"]*")|`(?P<quoted>[^`]*)`|(?P<number>\.?\d[\w.]*)"""
    r"|(?P<word>\w+)|(?P<sign>[<>=!&|]+)"
)
_SPELLINGS = {"true": "1", "false": "0", "=": "==", "<>": "!=", "&&": "and", "||": "or"}
_KEYWORDS = ("and", "or", "not", "in", "true", "false")
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: np.ma.multiply,
    ast.Div: np.ma.true_divide,
    ast.BitAnd: operator.and_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_EXAMPLE = "Write it like: \"MAG_AUTO < 20 and MASK & 28668 == 0 and class == 'GALAXY'\"."
# A comparison with a missing value is neither true nor false, and `not` leaves it so.
_UNKNOWN = 0.5


class RowFilter:
    """Comparisons of columns, numbers and quoted text, joined by `and`, `or` and `not`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._names: dict[str, str] = {}
        if not isinstance(text, str):
            raise UserError(f"--where is text. To use a mask, index the table by it. {_EXAMPLE}")
        if len(text) > MAX_LENGTH:
            raise UserError(f"--where is longer than the limit of {MAX_LENGTH:,} characters.")
        try:
            self._tree = ast.parse(_TOKEN.sub(self._respell, text).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self._refusal("is not a condition") from None

    def __call__(self, rows: Measurements) -> np.ndarray:
        """Whether the condition is known to hold in each row."""
        try:
            return np.broadcast_to(self._truth(self._tree, rows) == 1, len(rows))
        except (TypeError, IndexError, OverflowError, RecursionError):
            raise self._refusal(f"does not suit the types of the columns in {rows.owner}") from None

    def _respell(self, token: re.Match[str]) -> str:
        if token["text"] or token["number"]:
            return token[0]
        word = token[0].lower()
        if token["sign"] or word in _KEYWORDS:
            return f" {_SPELLINGS.get(word, word)} "
        if word == "abs" and token.string[token.end() :].lstrip().startswith("("):
            return word
        # Columns get stand-in names, as one may be called `class` or `g-r`.
        self._names[stand_in := f"column{len(self._names)}"] = token["quoted"] or token[0]
        return f" {stand_in} "

    def _refusal(self, cause: str) -> UserError:
        return UserError(f'--where "{self.text}" {cause}. {_EXAMPLE}')

    def _truth(self, node: ast.expr, rows: Measurements) -> np.ndarray:
        match node:
            case ast.BoolOp(op, parts):
                join = np.minimum if isinstance(op, ast.And) else np.maximum
                return reduce(join, [self._truth(part, rows) for part in parts])
            case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as op, right):
                join = np.minimum if isinstance(op, ast.BitAnd) else np.maximum
                return join(self._truth(left, rows), self._truth(right, rows))
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return 1 - self._truth(operand, rows)
            case ast.Compare(left, [ast.In() | ast.NotIn() as op], [ast.Tuple(e) | ast.List(e)]):
                found = reduce(np.maximum, [self._compare(left, ast.Eq(), one, rows) for one in e])
                return found if isinstance(op, ast.In) else 1 - found
            case ast.Compare(left, ops, rights):
                # `a < 1 & b > 2` would be read as `a < (1 & b) > 2`.
                if any(isinstance(getattr(each, "op", None), ast.BitAnd) for each in rights[:-1]):
                    raise self._refusal("joins comparisons with &, which tests bits")
                pairs = zip(pairwise([left, *rights]), ops, strict=True)
                return reduce(np.minimum, [self._compare(a, op, b, rows) for (a, b), op in pairs])
        raise self._refusal("has a part that is no comparison")

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr, rows: Measurements) -> Any:
        if type(op) not in _OPERATORS:
            raise self._refusal("needs a list after `in`, such as ['A', 'B']")
        as_words = any(isinstance(getattr(side, "value", None), str) for side in (left, right))
        a, b = (self._value(side, rows, as_words) for side in (left, right))
        known = ~(np.ma.getmaskarray(a) | np.ma.getmaskarray(b))
        # A constant stays a Python number, so that it is rounded as a float32 column was.
        a, b = (side.data if np.ma.isMA(side) else side for side in (a, b))
        return np.where(known, _OPERATORS[type(op)](a, b), _UNKNOWN)

    def _value(self, node: ast.expr, rows: Measurements, as_words: bool = False) -> Any:
        match node:
            case ast.Constant(str() as text) if as_words:
                return text.strip().lower()
            case ast.Constant(int() | float() as number) if not as_words:
                return number
            case ast.Name(name) if name in self._names:
                return _column(rows, self._names[name], (), as_words)
            case ast.Subscript(ast.Name(name), ast.Constant(int() as index)) if name in self._names:
                return _column(rows, self._names[name], (index,), as_words)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as op, operand) if not as_words:
                return self._value(operand, rows) * (-1 if isinstance(op, ast.USub) else 1)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS and not as_words:
                return _OPERATORS[type(op)](self._value(left, rows), self._value(right, rows))
            case ast.Call(ast.Name("abs"), [operand], []) if not as_words:
                return abs(self._value(operand, rows))
        raise self._refusal("may hold only columns, numbers, quoted text, + - * / & and abs()")


def _column(rows: Measurements, name: str, index: tuple[int, ...], as_words: bool) -> np.ndarray:
    name = named_column(rows.table, name, rows.owner)
    column = rows.table[name][:, *index]
    if column.ndim != 1:
        raise UserError(f"{rows.owner}: {name} has several values in a row. Pick one: {name}[0].")
    if as_words:
        words, word_of = distinct_text(column)
        return np.array([word.lower() for word in words], object)[word_of]
    numbers = Measurements(Table([column], copy=False), rows.owner).numbers(name)
    if column.dtype.kind in "biu":
        # As floats, long IDs would lose digits; as small integers, sums would overflow.
        values = np.asarray(column, np.uint64 if column.dtype == np.uint64 else np.int64)
        return np.ma.array(values, mask=np.isnan(numbers))
    return np.ma.masked_invalid(numbers.astype(column.dtype if column.dtype.kind == "f" else float))
