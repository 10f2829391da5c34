"""Which steps may start. Pure bookkeeping, in time proportional to the edges touched."""

from chainflow.plan import Plan


class Schedule:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._unsettled_parents = {name: len(node.parents) for name, node in plan.nodes.items()}
        self._settled: set[str] = set()
        self._ready = [name for name, count in self._unsettled_parents.items() if not count]

    def take_ready(self) -> list[str]:
        """The steps whose parents have all settled. Each is given once."""
        ready, self._ready = self._ready, []
        return ready

    def settle(self, name: str) -> None:
        self._settled.add(name)
        for child in self._plan.children[name]:
            self._unsettled_parents[child] -= 1
            if not self._unsettled_parents[child]:
                self._ready.append(child)

    def reopen(self, origin: str, reopened: set[str]) -> None:
        """Take back a settled step. `reopened` is that step and all that depend on it."""
        self._settled -= reopened
        for name in reopened:
            parents = self._plan.nodes[name].parents
            self._unsettled_parents[name] = sum(p not in self._settled for p in parents)
        self._ready = [name for name in self._ready if name not in reopened] + [origin]
