"""What compiled code refers to, and what it asks of those values."""

from collections.abc import Iterator

from jinja2 import nodes

Path = tuple[str, ...]
"""A name with the fields read from it: `a.b.c` is ("a", "b", "c")."""


def paths(node: nodes.Node) -> Iterator[Path]:
    if isinstance(node, nodes.Call) and (method := path_of(node.node)):
        yield method[:-1] or method  # in `order.keys()`, keys is not a field
        children = node.iter_child_nodes(exclude=("node",))
    elif path := path_of(node):
        yield path
        return
    else:
        children = node.iter_child_nodes()
    for child in children:
        yield from paths(child)


def path_of(node: nodes.Node) -> Path | None:
    if isinstance(node, nodes.Name):
        return (node.name,)
    if isinstance(node, nodes.Getattr):
        field = node.attr
    elif isinstance(node, nodes.Getitem) and isinstance(getattr(node.arg, "value", None), str):
        field = node.arg.as_const()
    else:
        return None
    owner = path_of(node.node)
    return owner and (*owner, field)


def conditions(tree: nodes.Node) -> Iterator[Path]:
    """The values that are taken as true or false."""
    tested = [node.test for node in tree.find_all(nodes.If)]
    tested += [node.test for node in tree.find_all(nodes.CondExpr)]
    tested += [node.node for node in tree.find_all(nodes.Not)]
    for node in tree.find_all((nodes.And, nodes.Or)):
        tested.append(node.left)  # the right one may be the result
    for test in tested:
        yield from deciders(test)


def deciders(test: nodes.Node) -> Iterator[Path]:
    """The values whose truth may be that of the whole of a condition."""
    if isinstance(test, nodes.And | nodes.Or):
        yield from (*deciders(test.left), *deciders(test.right))
    elif path := path_of(test):
        yield path


def comparisons(tree: nodes.Node) -> Iterator[tuple[Path, object]]:
    """Each value with a constant that it is tested for, by `==`, `!=` or `in [...]`."""
    for node in tree.find_all(nodes.Compare):
        left, operator, right = node.expr, node.ops[0].op, node.ops[0].expr
        if operator in ("eq", "ne"):
            pairs = [(left, right), (right, left)]
        elif operator in ("in", "notin") and isinstance(right, nodes.List | nodes.Tuple):
            pairs = [(left, item) for item in right.items]
        else:
            continue
        for value, constant in pairs:
            if (path := path_of(value)) and isinstance(constant, nodes.Const):
                yield path, constant.value
