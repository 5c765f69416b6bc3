"""A user's term, such as ln(5*x3), parsed to a list of allowed steps. It is never run as code.

sum     = product {("+" | "-") product}
product = signed {("*" | "/") signed}
signed  = ("+" | "-") signed | atom [("^" | "**") signed]
atom    = number | name | `any name` | function "(" sum ")" | "(" sum ")"
"""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.errors import InvalidInput

MAX_LENGTH = 500
MAX_DEPTH = 30
FUNCTIONS: dict[str, np.ufunc] = {
    "ln": np.log,
    "log10": np.log10,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
}
OPERATORS: tuple[dict[str, np.ufunc], ...] = (  # the loosest first
    {"+": np.add, "-": np.subtract},
    {"*": np.multiply, "/": np.divide},
)
TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>[^\W\d][\w.]*)|(?P<quoted>`(?:[^`]|``)+`)|(?P<mark>\*\*|\S)"
)

Step = float | str | np.ufunc  # a number, a column, or a function of the latest values


class Expression(NamedTuple):
    steps: tuple[Step, ...]  # in postfix order

    @property
    def names(self) -> list[str]:
        """The columns it uses, each once, in the order written."""
        return list(dict.fromkeys(step for step in self.steps if isinstance(step, str)))

    @np.errstate(all="ignore")
    def evaluate(self, column: Callable[[str], Floats]) -> Floats:
        """Its value (n,), given each column's (n,). NaN where any step is not finite, as in 1/(1/0)."""
        stack: list[Any] = []
        defined: Any = True
        for step in self.steps:
            if isinstance(step, np.ufunc):
                stack[-step.nin :] = [step(*stack[-step.nin :])]
            else:
                stack.append(column(step) if isinstance(step, str) else step)
            defined = defined & np.isfinite(stack[-1])
        return np.asarray(np.where(defined, stack[0], np.nan))


def parse(text: str) -> Expression:
    parser = _Parser(text)
    parser.chain(0, 0)
    if parser.tokens:
        parser.expected("an operator, such as *,")
    expression = Expression(tuple(parser.steps))
    if not expression.names:
        parser.refuse("it uses no column. A name that starts with a digit goes in backquotes")
    return expression


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        if len(text) > MAX_LENGTH:
            self.refuse(f"it has {len(text):,} characters, and the limit is {MAX_LENGTH}")
        self.tokens = list(TOKEN.finditer(text))[::-1]
        self.steps: list[Step] = []

    def chain(self, level: int, depth: int) -> None:
        """A sum at level 0, a product at level 1."""
        if level == len(OPERATORS):
            self.signed(depth)
            return
        self.chain(level + 1, depth)
        while mark := self.take(*OPERATORS[level]):
            self.chain(level + 1, depth)
            self.steps.append(OPERATORS[level][mark])

    def signed(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            self.refuse(f"it is nested more than {MAX_DEPTH} deep")
        if sign := self.take("+", "-"):
            self.signed(depth + 1)
            self.steps.append(np.negative if sign == "-" else np.positive)
            return
        self.atom(depth)
        if self.take("^", "**"):
            self.signed(depth + 1)
            self.steps.append(np.power)

    def atom(self, depth: int) -> None:
        if self.take("("):
            self.bracketed(depth)
            return
        if not self.tokens or self.tokens[-1].lastgroup == "mark":
            self.expected("a number, a column or '('")
        token = self.tokens.pop()
        word = token[0]
        if token.lastgroup == "number":
            if not math.isfinite(float(word)):
                self.refuse(f"{word} is too large a number")
            self.steps.append(float(word))
        elif token.lastgroup == "quoted":
            self.steps.append(word[1:-1].replace("``", "`"))
        elif self.take("("):
            if word.lower() not in FUNCTIONS:
                self.refuse(f"{word!r} is not one of the functions {', '.join(FUNCTIONS)}")
            self.bracketed(depth)
            self.steps.append(FUNCTIONS[word.lower()])
        else:
            self.steps.append(word)

    def bracketed(self, depth: int) -> None:
        self.chain(0, depth + 1)
        if not self.take(")"):
            self.expected("')'")

    def take(self, *marks: str) -> str | None:
        return self.tokens.pop()[0] if self.tokens and self.tokens[-1][0] in marks else None

    def expected(self, what: str) -> NoReturn:
        if not self.tokens:
            self.refuse(f"{what} is missing at the end")
        token = self.tokens[-1]
        self.refuse(
            f"expected {what} at character {token.start() + 1}, not {token[0]!r}. A name with spaces or "
            "symbols goes in backquotes, and + is written %2B in a URL"
        )

    def refuse(self, reason: str) -> NoReturn:
        raise InvalidInput("invalid_term", f"Term {self.text[:80]!r}: {reason}.")
