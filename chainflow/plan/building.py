"""Turn a document into a plan, or into the list of everything that is wrong with it."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import networkx as nx

from chainflow.errors import HintError, PipelineError, suggest
from chainflow.plan.graph import Node, Output, Plan
from chainflow.plan.references import Names
from chainflow.plan.steps import StepReader
from chainflow.spec.document import Document, Where
from chainflow.spec.folder import Folder, Loading, real_path
from chainflow.spec.models import Defaults, Input, Limits, Pipeline
from chainflow.spec.reader import read_text
from chainflow.spec.validation import validate
from chainflow.templates import Expression
from chainflow.values.types import Record, Text, ValueType

MAX_NESTING = 16
MAX_STEPS = 100_000
"""With those of nested pipelines, which multiply."""

_RESERVED = frozenset(
    "steps and or not in is if else true false none null True False None self".split()  # noqa: SIM905
)


def build_plan(document: Document, path: Path | None, folder: Path, loading: Loading) -> Plan:
    """Raises PipelineError, with the mistakes of nested pipelines and other files too."""
    loading.files[str(path.resolve()) if path else document.name] = document.text
    plan = _Builder(document, path, Folder(folder, loading)).build()
    if plan is None or loading.mistakes:
        raise PipelineError(loading.mistakes)
    texts = "\0".join(loading.files.values()).encode(errors="surrogatepass")
    fingerprint = hashlib.sha256(texts).hexdigest()
    origin = document, Folder(folder.absolute(), loading)
    return replace(plan, files=loading.files, fingerprint=fingerprint, origin=origin)


@dataclass
class _Builder:
    document: Document
    path: Path | None
    folder: Folder
    callers: tuple[Path, ...] = ()
    built: dict[tuple[Path, int], Plan | None] = field(default_factory=dict)
    """By file and depth, because a pipeline that fits at one depth may not fit further down."""

    def build(self) -> Plan | None:
        data = {} if self.document.data is None else self.document.data
        spec = validate(Pipeline, data, self.document, (), self.folder)
        plan = self._plan(spec) if spec else None
        self.folder.loading.mistakes += self.document.mistakes
        return plan

    def _plan(self, spec: Pipeline) -> Plan | None:
        if not spec.steps and not self.document.mistakes:
            hint = "a pipeline needs `steps:` with at least one step under it"
            self.document.report(("steps",), "there are no steps", hint)
        self._check_names(spec)
        inputs = {name: self._input(name, settings) for name, settings in spec.inputs.items()}
        defaults = validate(Defaults, spec.defaults, self.document, ("defaults",), self.folder)
        readers = [
            StepReader(name, self.document, self.folder, defaults or Defaults())
            for name in spec.steps
        ]
        unlinked = {reader.name: reader.read(self._nested) for reader in readers}
        names = Names(
            self.document,
            {name: declared.type if declared else None for name, declared in inputs.items()},
            {name: _type_of(node) for name, node in unlinked.items()},
            {name: given.default for name, given in inputs.items() if given and given.is_optional},
            {name for name, node in unlinked.items() if node and node.has_fallback},
        )
        nodes = {r.name: r.link(node, names) for r in readers if (node := unlinked[r.name])}
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(spec.steps)
        graph.add_edges_from((parent, n.name) for n in nodes.values() for parent in n.parents)
        self._check_graph(graph, nodes)
        unused = (name for name in nodes if not graph.out_degree(name) and _is_name(name))
        outputs = {
            name: Output(expression, names.resolve(expression, self._output_place(name)))
            for name, expression in (spec.outputs or {n: Expression(n) for n in unused}).items()
        }
        for reader in (reader for reader in readers if reader.name in nodes):
            reader.check_braces(nodes[reader.name], names.unused_inputs)
        if self.document.mistakes:
            return None
        position = {name: index for index, name in enumerate(spec.steps)}
        order = nx.lexicographical_topological_sort(graph, key=position.__getitem__)
        return Plan(
            name=self.path.stem if self.path else "pipeline",
            path=self.path and self.path.absolute(),
            source=self.document.text,
            description=spec.description,
            model=spec.model,
            inputs={name: declared for name, declared in inputs.items() if declared},
            limits=spec.limits or Limits(),
            nodes={name: nodes[name] for name in order},
            graph=nx.freeze(graph),
            children={name: tuple(graph.successors(name)) for name in nodes},
            outputs=outputs,
            folder=self.folder.path.absolute(),
        )

    def _output_place(self, name: str) -> Where:
        listed = self.document.data.get("outputs")
        return (
            "outputs",
            listed.index(name) if isinstance(listed, list) and name in listed else name,
        )

    def _check_names(self, spec: Pipeline) -> None:
        for section, names in (("inputs", spec.inputs), ("steps", spec.steps)):
            for name in names:
                if not _is_name(name):
                    message = f"'{name}' cannot be a name"
                    hint = "use letters, digits and _, and start with a letter"
                    hint = "expressions reserve that word" if name in _RESERVED else hint
                elif section == "steps" and name in spec.inputs:
                    message, hint = f"'{name}' is both an input and a step", "rename one of them"
                else:
                    continue
                self.document.report((section, name), message, hint, at_key=True)

    def _input(self, name: str, settings: object) -> Input | None:
        declared = validate(Input, settings, self.document, ("inputs", name), self.folder)
        if declared is None or declared.default is None:
            return declared
        if isinstance(declared.default, float) and isinstance(declared.type, Text):
            message = "YAML reads this default as a number, which loses its form"
            self.document.report(("inputs", name, "default"), message, "put it in quotes")
        try:
            return declared.model_copy(update={"default": declared.type.accept(declared.default)})
        except ValueError as error:
            self.document.report(("inputs", name, "default"), f"the default is wrong: {error}")
            return declared

    def _check_graph(self, graph: "nx.DiGraph[str]", nodes: dict[str, Node]) -> None:
        for group in nx.strongly_connected_components(graph):
            first = min(group, key=lambda name: (self.document.line(("steps", name)), name))
            if len(group) > 1 or graph.has_edge(first, first):
                edges = nx.find_cycle(graph.subgraph(group).reverse(), first)
                cycle = " -> ".join([edges[0][0], *(needed for _, needed in edges)])
                message = f"the steps form a cycle, each needing the next: {cycle}"
                hint = "to send work back to an earlier step, use `retry: {from: STEP}`"
                self.document.report(("steps", first), message, hint, at_key=True)
        if sum(node.size for node in nodes.values()) > MAX_STEPS:
            message = f"there are more than {MAX_STEPS:,} steps, with those of nested pipelines"
            self.document.report(("steps",), message, at_key=True)
        for name, node in nodes.items():
            origin = node.step.retry and node.step.retry.origin
            if origin and not (origin in graph and nx.has_path(graph, origin, name)):
                message = f"'{name}' does not depend on a step called '{origin}'"
                hint = suggest(origin, sorted(nx.ancestors(graph, name)))
                self.document.report(("steps", name, "retry", "from"), message, hint)

    def _nested(self, reference: str, where: Where) -> Plan | None:
        path = self.folder.path / reference
        file = real_path(path)
        callers = (*self.callers, *([self.path.resolve()] if self.path else []))
        key = file, len(callers)
        if file in callers:
            chain = " -> ".join(caller.name for caller in (*callers, file))
            self.document.report(where, f"the pipelines form a cycle: {chain}")
        elif len(callers) > MAX_NESTING:
            self.document.report(where, f"pipelines are nested more than {MAX_NESTING} deep")
        elif key not in self.built:
            try:
                document = read_text(self.folder.text(path), str(path))
                folder = Folder(path.parent, self.folder.loading)
                self.built[key] = _Builder(document, path, folder, callers, self.built).build()
            except HintError as error:
                self.document.report(where, str(error), error.hint)
            except PipelineError as error:
                self.folder.loading.mistakes += error.mistakes
        return self.built.get(key)


def _is_name(name: str) -> bool:
    return name.isidentifier() and not name.startswith("_") and name not in _RESERVED


def _type_of(node: Node | None) -> ValueType | None:
    """Under `for_each` a step's name is one item in its checks and a list elsewhere."""
    if node is None or node.step.for_each:
        return None
    if node.nested and not node.type:
        return Record(dict.fromkeys(node.nested.outputs, ValueType()))
    return node.type
