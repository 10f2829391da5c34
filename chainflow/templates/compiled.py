"""Templates and expressions, compiled once, with the names that they refer to."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Self

from jinja2 import TemplateSyntaxError, meta, nodes, pass_context
from jinja2.parser import Parser
from jinja2.runtime import Context
from pydantic_core import core_schema

from chainflow.errors import HintError, suggest
from chainflow.templates import allowance, references
from chainflow.templates.environment import (
    CALLED,
    ENVIRONMENT,
    EvaluationError,
    SkipError,
    as_data,
    as_text,
)
from chainflow.templates.filters import FILTERS, FUNCTIONS, TESTS

# Calls are renamed, so that a step called `sum` can still call sum().
_FUNCTION = "_function_"
_CONSTANTS = {"null": None} | {_FUNCTION + name: function for name, function in FUNCTIONS.items()}
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Inserted(str):
    """Text that came from a value rather than from the template's author."""

    def __str__(self) -> Self:
        return self


del ENVIRONMENT.filters["random"]
for _name, _filter in (ENVIRONMENT.filters | FILTERS).items():
    ENVIRONMENT.filters[_name] = allowance.paying(_name, _filter)
ENVIRONMENT.tests.update(TESTS)
# Asking for the context keeps Jinja from working out constant parts as it compiles.
ENVIRONMENT.finalize = pass_context(lambda _, value: _Inserted(as_text(value)))


class Quoted(str):
    """A quoted item of a YAML list. In an expression it is text, as it would be in Jinja."""


class Code:
    """What templates and expressions share. Both can be the type of a pydantic field."""

    _json_types: ClassVar[list[str]]
    _otherwise: ClassVar[str | None] = None
    """The value of `a if b` when b does not hold."""

    def __init__(self, source: str) -> None:
        self.source = source
        try:
            tree = self._parse(source)
            _adapt(tree, self._otherwise)
            tree.set_environment(ENVIRONMENT)
            used = _outside_names(tree)
            self._render = ENVIRONMENT.from_string(tree).root_render_func
        except TemplateSyntaxError as error:
            raise HintError(str(error.message), self._syntax_hint()) from None
        except (RecursionError, SyntaxError, MemoryError):  # Python's limits on compiled code
            raise HintError("this is nested too deeply to compile") from None
        self.names = frozenset(used - _CONSTANTS.keys())
        self.required = self.names.difference(_set_in_branches(tree))
        """The names that must exist. Jinja also lists those that an `{% if %}` branch sets."""
        self.paths = tuple({path: None for path in references.paths(tree) if path[0] in self.names})
        """Each reference with the fields read from it: `a.b.c` is ("a", "b", "c")."""
        own = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
        self.conditions = tuple(path for path in references.conditions(tree) if path[0] not in own)
        self.comparisons = tuple(c for c in references.comparisons(tree) if c[0][0] not in own)
        """Neither of these holds a name that the code itself sets."""
        result = tree.body[0].node if isinstance(self, Expression) else tree  # type: ignore[attr-defined]
        self.deciders = tuple(references.deciders(result))
        """More conditions, if the code as a whole is one."""
        self._constants = {name: _CONSTANTS[name] for name in used - self.names}
        self._literals = {node.data for node in tree.find_all(nodes.TemplateData)}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.source!r})"

    def _parse(self, source: str) -> nodes.Template:
        raise NotImplementedError

    def _syntax_hint(self) -> str:
        raise NotImplementedError

    def _run(self, scope: Mapping[str, Any]) -> tuple[list[str], Any]:
        """The pieces of text that the code writes, and the value that it computes."""
        names = {**scope, **self._constants} if self._constants else scope
        context = Context(ENVIRONMENT, names, None, {})  # type: ignore[arg-type]
        allowance.renew()
        try:
            return list(map(as_text, self._render(context))), as_data(context.vars.get("_result"))
        except SkipError:
            raise
        except Exception as error:
            code = " ".join(self.source.split())
            raise EvaluationError(f"{_cut(str(error), 1000)}, in `{_cut(code, 80)}`") from error

    @classmethod
    def from_setting(cls, setting: Any) -> Self:
        raise NotImplementedError

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            lambda setting: setting if isinstance(setting, cls) else cls.from_setting(setting)
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: Any) -> dict[str, Any]:
        return {"type": cls._json_types}


class Template(Code):
    """Text with `{{ ... }}` in it."""

    _json_types: ClassVar = ["string"]
    _otherwise = ""

    @classmethod
    def from_setting(cls, setting: Any) -> Self:
        if not isinstance(setting, str):
            raise HintError("this must be text", "put it in quotes, or in a block after `|`")
        return cls(setting)

    def render(self, scope: Mapping[str, Any]) -> str:
        return "".join(self._run(scope)[0])

    def pieces(self, scope: Mapping[str, Any]) -> list[tuple[str, bool]]:
        """The rendered text in pieces, each with whether the template's author wrote it."""
        return [
            (piece, not isinstance(piece, _Inserted) and piece in self._literals)
            for piece in self._run(scope)[0]
        ]

    @cached_property
    def head(self) -> str:
        """The fixed words that the template begins with."""
        return re.split(r"\{[{%#]", self.source, maxsplit=1)[0]

    def unquoted_words(self) -> Iterator[str]:
        """Its fixed text, less what is in `{% raw %}`."""
        for (_, before, _), (_, kind, text) in pairwise(
            [(0, "", ""), *ENVIRONMENT.lex(self.source)]
        ):
            if kind == "data" and before != "raw_begin":
                yield text

    def _parse(self, source: str) -> nodes.Template:
        return ENVIRONMENT.parse(source)

    def _syntax_hint(self) -> str:
        return "a value goes in {{ }}; literal {{, {% or {# goes in {% raw %}...{% endraw %}"


class Expression(Code):
    """A bare Jinja expression, or a YAML list or mapping of them."""

    _json_types: ClassVar = ["string", "number", "boolean", "null", "array", "object"]

    @classmethod
    def from_setting(cls, setting: Any) -> Self:
        return cls(_expression_source(setting))

    def evaluate(self, scope: Mapping[str, Any]) -> Any:
        return self._run(scope)[1]

    def _parse(self, source: str) -> nodes.Template:
        parser = Parser(ENVIRONMENT, source, state="variable")
        expression = parser.parse_expression()
        if not parser.stream.eos:
            parser.fail(f"unexpected '{parser.stream.current.value}' in an expression")
        assignment = nodes.Assign(nodes.Name("_result", "store"), expression)
        return nodes.Template([assignment]).set_lineno(1)  # type: ignore[return-value]

    def _syntax_hint(self) -> str:
        if "{{" in self.source:
            return "this is an expression, not a template: leave out {{ }}, and join text with ~"
        if re.search(r"[^=!<>]=[^=]", self.source):
            return "compare with ==, not ="
        return "this is an expression, so fixed text needs inner quotes: '\"like this\"'"


def _cut(text: str, length: int) -> str:
    return text[:length] + "…" * (len(text) > length)


def _expression_source(setting: Any) -> str:
    if isinstance(setting, list):
        return "[" + ", ".join(f"({_expression_source(item)})" for item in setting) + "]"
    if isinstance(setting, dict):
        pairs = (f"{key!r}: ({_expression_source(item)})" for key, item in setting.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(setting, Quoted):
        return repr(setting)
    if setting is None or isinstance(setting, int | float):
        return json.dumps(setting)
    return str(setting)


def _outside_names(tree: nodes.Template) -> set[str]:
    """`meta.find_undeclared_variables`, less the optimizer, which would run parts of the code."""
    tracker = meta.TrackingCodeGenerator(ENVIRONMENT)
    tracker.optimizer = None
    tracker.visit(tree)
    return tracker.undeclared_identifiers


def _set_in_branches(tree: nodes.Template) -> Iterator[str]:
    for branch in tree.find_all(nodes.If):
        for assignment in branch.find_all((nodes.Assign, nodes.AssignBlock)):
            names = assignment.find_all(nodes.Name)
            yield from (name.name for name in names if name.ctx == "store")


def _refuse_unusable(node: nodes.Node) -> None:
    """What Jinja would only trip over at run time."""
    if isinstance(node, nodes.Filter | nodes.Test):
        is_filter = isinstance(node, nodes.Filter)
        known = ENVIRONMENT.filters if is_filter else ENVIRONMENT.tests
        if node.name == "random":
            raise HintError(
                "`random` ignores the run's seed, so the run could not be resumed or replayed",
                "vary by `sample`, or draw in a `python` step, whose result is recorded",
            )
        if node.name not in known:
            kind = "filter" if is_filter else "test"
            raise HintError(f"unknown {kind} '{node.name}'", suggest(node.name, known))
    elif isinstance(node, nodes.Include | nodes.Extends | nodes.Import | nodes.FromImport):
        raise HintError("a template cannot load other templates")
    elif isinstance(node, nodes.EvalContextModifier):
        raise HintError("a prompt has no autoescape", "to escape one value, write `| escape`")
    elif isinstance(node, nodes.Const) and _SURROGATE.search(str(node.value)):
        raise HintError("a \\u escape is half of a surrogate pair", "write the character itself")


def _adapt(tree: nodes.Template, otherwise: str | None) -> None:
    """Point calls at our functions, and give loops, `if` and `~` our meaning."""
    for node in list(tree.find_all(nodes.Node)):
        _refuse_unusable(node)
        if isinstance(node, nodes.Call):
            if isinstance(node.node, nodes.Name) and node.node.name in FUNCTIONS:
                node.node.name = _FUNCTION + node.node.name
            elif isinstance(node.node, nodes.Getattr):
                node.node.attr += CALLED
        elif isinstance(node, nodes.CondExpr) and node.expr2 is None:
            node.expr2 = nodes.Const(otherwise, lineno=node.lineno)
        elif isinstance(node, nodes.Concat):  # `~` would write Python's repr
            node.nodes = [_filtered(part, "string") for part in node.nodes]
        elif isinstance(node, nodes.For):  # the filter pays for the turns of the loop
            node.iter = _filtered(node.iter, "list")


def _filtered(node: nodes.Node, name: str) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)
