"""Expressions in pandas' syntax, held to arithmetic and comparisons on one row's own cells."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_
from typing import Any, Self

import numpy as np
import pandas as pd

from mf_core import InputError

from .._schema.names import position

FUNCTIONS = {"abs", "sqrt", "exp", "expm1", "log", "log1p", "log10", "sin", "cos", "floor", "ceil"}
METHODS = {"isin", "between", "isna", "notna", "fillna", "round", "clip", "dt", "days", "year", "month", "day"}
_SYNTAX = (
    *(ast.Expression, ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.List, ast.Tuple, ast.Constant),
    *(ast.Name, ast.Attribute, ast.Load, ast.boolop, ast.operator, ast.unaryop, ast.cmpop),
)
_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`([^`]*)`|[&|]""")


@dataclass(frozen=True)
class Expression:
    text: str
    inputs: tuple[int, ...]  # the columns that it reads
    _tree: ast.expr  # with `c3` for the column at 3

    @classmethod
    def parse(cls, text: Any, names: Sequence[Any], argument: str) -> Self:
        """Parse an expression. Only columns and the listed functions can be named, so none can run other code."""
        if not isinstance(text, str):
            raise InputError(f"{argument} takes an expression as text, such as 'age >= 18'; got {text!r}")
        quoted: dict[str, str] = {}

        def unquote(match: re.Match[str]) -> str:
            if match[1] is None:  # pandas gives & and | the low precedence of the words
                return {"&": " and ", "|": " or "}.get(match[0], match[0])
            quoted[key := f"_quoted_{len(quoted)}"] = match[1]
            return key

        try:
            tree = ast.parse(_QUOTED.sub(unquote, text).strip(), mode="eval")
        except (SyntaxError, ValueError) as error:
            raise InputError(
                f"{argument} cannot read {text!r}; compare with ==, and put `backticks` round a name with spaces"
            ) from error
        nodes = list(ast.walk(tree))
        called = [node.func for node in nodes if isinstance(node, ast.Call)]
        for node in nodes:
            unknown = isinstance(node, ast.Attribute) and node.attr not in METHODS
            unknown |= node in called and not isinstance(node, ast.Attribute) and ast.unparse(node) not in FUNCTIONS
            if unknown or not isinstance(node, _SYNTAX):
                raise InputError(
                    f"{argument} cannot use {ast.unparse(node)!r} in {text!r}; besides columns and operators, there "
                    f"are {', '.join(sorted(FUNCTIONS))}, and after a dot {', '.join(sorted(METHODS))}"
                )
        spelt, inputs = list(map(str, names)), set()
        for node in nodes:
            if isinstance(node, ast.Name) and node not in called:
                inputs.add(index := position(spelt, quoted.get(node.id, node.id), argument))
                node.id = f"c{index}"
        if not inputs:
            raise InputError(f"{argument} has {text!r}, which names no column")
        return cls(text, tuple(sorted(inputs)), tree.body)

    def __call__(self, inputs: Sequence[pd.Series]) -> pd.Series:
        """Return the expression's value in each row, given the columns of `inputs`."""
        frame = pd.DataFrame({f"c{i}": c.reset_index(drop=True) for i, c in zip(self.inputs, inputs, strict=True)})
        try:
            with np.errstate(all="ignore"):
                result = _evaluate(self._tree, frame)
        except (TypeError, ValueError, AttributeError, NotImplementedError, ArithmeticError) as error:
            raise InputError(f"{self.text!r} cannot be computed: {error}") from error
        if np.shape(result) != (len(frame),):
            raise InputError(f"{self.text!r} does not give one value for each row")
        return pd.Series(result)


def _evaluate(node: ast.expr, frame: pd.DataFrame) -> Any:
    """Evaluate in three-valued logic, as SQL does: a test of a gap has no answer, unless it asks about gaps."""
    if isinstance(node, ast.BoolOp):
        parts = (pd.Series(_evaluate(value, frame), frame.index).astype("boolean") for value in node.values)
        return reduce(and_ if isinstance(node.op, ast.And) else or_, parts)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not | ast.Invert):
        return ~pd.Series(_evaluate(node.operand, frame), frame.index).astype("boolean")
    result = frame.eval(ast.unparse(node), engine="python", local_dict={}, global_dict={})
    if not isinstance(result, pd.Series) or result.dtype.kind != "b":
        return result
    unknown = frame[list(_exposed(node) & set(frame))].isna().any(axis=1)
    return result.astype("boolean").mask(unknown) if unknown.any() else result


def _exposed(node: ast.AST) -> set[str]:
    """Return the names that are read other than through a method that deals with their gaps."""
    if isinstance(node, ast.Attribute) and node.attr in ("isna", "notna", "fillna"):
        return set()
    return {node.id} if isinstance(node, ast.Name) else set().union(*map(_exposed, ast.iter_child_nodes(node)))
