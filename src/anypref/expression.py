"""Arithmetic on named numbers, as a user types it. It is parsed into a tree, and runs no code."""

import ast
import keyword
import operator
import re
from collections.abc import Callable, Collection, Mapping
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from anypref.errors import AnyprefError, unknown

LONGEST = 500  # characters

# From arrays by name, and NumPy or `jax.numpy`, to an array.
Term: TypeAlias = Callable[[Mapping[str, Any], Any], Any]

_OPERATORS: dict[type, Callable] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_COMPARISONS: dict[type, Callable] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_OF_ONE = ("abs", "sqrt", "log", "exp", "floor", "ceil")
_OF_SEVERAL = {"min": "minimum", "max": "maximum"}
_ALLOWED = (
    "An expression can hold objectives, numbers, + - * / // % **, comparisons, and, or, not, "
    f"if ... else, {', '.join([*_OF_SEVERAL, *_OF_ONE])}. Quote a name that has spaces in it."
)


class Cvar(NamedTuple):
    """The mean of an objective's worst `share` of episodes."""

    objective: str
    share: float

    @property
    def name(self) -> str:
        return f"cvar({self.objective}, {self.share:g})"


class Expression:
    """`known` holds the names that it may use, or is None for any. A comparison gives 0 or 1."""

    def __init__(self, text: str, known: Collection[str] | None, allow_cvar: bool = False) -> None:
        self.text = " ".join(text.splitlines()).strip()
        self.known, self.allow_cvar = known, allow_cvar
        self.names: list[str] = []  # the objectives and CVaRs that it reads
        self.cvars: dict[str, Cvar] = {}
        if len(self.text) > LONGEST:
            raise AnyprefError(
                f"An expression has at most {LONGEST} characters, not {len(text):,}."
            )
        plain = re.sub(r"""'.*?'|".*?"|\w+""", _unreserved, self.text)
        try:
            tree = ast.parse(plain, mode="eval").body
            self._term = self._read(tree)
        except SyntaxError as error:
            hint = " Compare with ==." * bool(re.search("(?<![<>=!])=(?!=)", self.text))
            place = (error.offset or len(self.text) + 1) - 1
            raise self._fault(place, f"It cannot be read: {error.msg}.{hint}") from None
        except (RecursionError, MemoryError):
            raise self._fault(0, "It is nested too deeply.") from None
        self.is_one_name = self._name_of(tree) is not None or _is_call(tree, "cvar")
        if not self.names:
            raise self._fault(0, "It names no objective.")

    def __call__(self, values: Mapping[str, Any], xp: Any = np) -> Any:
        """NaN or infinite where it has no value."""
        with np.errstate(all="ignore"):
            return self._term(values, xp)

    def _read(self, node: ast.expr) -> Term:
        if (name := self._name_of(node)) is not None:
            return self._use(self._require_known(name, node))
        match node:
            case ast.Constant(value=int() | float() as number):
                constant = float(str(number + 0))  # as text, a huge integer becomes infinite
                return lambda values, xp: xp.asarray(constant)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return self._apply([left, right], lambda xp, *x: _OPERATORS[type(op)](*x))
            case ast.BinOp(op=ast.BitXor()):
                raise self._fault_at(node, "Write a power with **.")
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return self._apply([operand], lambda xp, x: _OPERATORS[type(op)](x))
            case ast.UnaryOp(ast.Not(), operand):
                return self._apply([operand], lambda xp, x: 1.0 * (x == 0))
            case ast.BoolOp(op, parts):
                join = operator.and_ if isinstance(op, ast.And) else operator.or_
                return self._apply(parts, lambda xp, *x: 1.0 * reduce(join, [y != 0 for y in x]))
            case ast.Compare(left, ops, rest) if all(type(op) in _COMPARISONS for op in ops):
                return self._apply([left, *rest], lambda xp, *x: _compare(ops, x, xp))
            case ast.IfExp(test, yes, no):
                return self._apply([test, yes, no], lambda xp, x, *y: xp.where(x != 0, *y))
            case ast.Call(ast.Name(function), parts, []):
                return self._call(node, function, parts)
        raise self._fault_at(node, _ALLOWED)

    def _call(self, node: ast.expr, function: str, parts: list[ast.expr]) -> Term:
        if function == "cvar":
            return self._cvar(node, parts)
        if function in _OF_ONE and len(parts) == 1:
            return self._apply(parts, lambda xp, x: getattr(xp, function)(x))
        if function in _OF_SEVERAL and len(parts) > 1:
            return self._apply(parts, lambda xp, *x: reduce(getattr(xp, _OF_SEVERAL[function]), x))
        if function in (*_OF_ONE, *_OF_SEVERAL):
            wanted = "one value" if function in _OF_ONE else "two values or more"
            raise self._fault_at(node, f"{function} takes {wanted}.")
        raise self._fault_at(node, unknown("function", function, [*_OF_SEVERAL, *_OF_ONE, "cvar"]))

    def _cvar(self, node: ast.expr, parts: list[ast.expr]) -> Term:
        if not self.allow_cvar:
            problem = "cvar is of many episodes. Bound it or maximise it in `choose`."
            raise self._fault_at(node, problem)
        match parts:
            case [first, ast.Constant(value=int() | float() as share)] if 0 < share <= 1:
                if (name := self._name_of(first)) is not None:
                    cvar = Cvar(self._require_known(name, first), float(share))
                    self.cvars[cvar.name] = cvar
                    return self._use(cvar.name)
        problem = "cvar takes an objective and a share of the episodes, as in cvar(profit, 0.1)."
        raise self._fault_at(node, problem)

    def _apply(self, nodes: list[ast.expr], function: Callable) -> Term:
        terms = [self._read(node) for node in nodes]
        return lambda values, xp: function(xp, *(term(values, xp) for term in terms))

    def _use(self, name: str) -> Term:
        self.names += [name] * (name not in self.names)
        return lambda values, xp: values[name]

    def _name_of(self, node: ast.expr) -> str | None:
        """A word, words with dots between them, or text in quotes."""
        match node:
            case ast.Constant(value=str() as name):
                return name
            case ast.Name():  # as it was typed, because Python would normalise its letters
                return ast.get_source_segment(self.text, node)
            case ast.Attribute(ast.Name() | ast.Attribute() as start) if self._name_of(start):
                return ast.get_source_segment(self.text, node)
        return None

    def _require_known(self, name: str, node: ast.expr) -> str:
        if self.known is not None and name not in self.known:
            raise self._fault_at(node, unknown("objective", name, self.known))
        return name

    def _fault_at(self, node: ast.expr, problem: object) -> AnyprefError:
        return self._fault(len(self.text.encode()[: node.col_offset].decode()), problem)

    def _fault(self, place: int, problem: object) -> AnyprefError:
        return AnyprefError(f"{problem}\n  {self.text}\n  {' ' * place}^")


def _unreserved(word: re.Match[str]) -> str:
    """An objective such as `yield` is a Python keyword, so it is parsed as a word of its length."""
    ours = word[0] in ("and", "or", "not", "if", "else", "True", "False")
    return "x" * len(word[0]) if keyword.iskeyword(word[0]) and not ours else word[0]


def _is_call(node: ast.expr, function: str) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) == function


def _compare(ops: list[ast.cmpop], values: tuple, xp: Any) -> Any:
    """A chain such as a < b < c. It has no value if one of them has none."""
    holds = [_COMPARISONS[type(op)](*values[i : i + 2]) for i, op in enumerate(ops)]
    undefined = reduce(operator.or_, map(xp.isnan, values))
    return xp.where(undefined, xp.nan, 1.0 * reduce(operator.and_, holds))
