"""What calls have in common, kept once. Instructions and examples are most of a run's text."""

from bisect import bisect_left


class Prompts:
    """Keeps each step's first prompt whole, and of the others only where they part from it."""

    def __init__(self) -> None:
        self.firsts: dict[str, str] = {}
        self.models: dict[str, int] = {}
        """The number that stands for each model that was prompted."""

    def pack(self, step: str, prompt: str) -> tuple[str, int, str]:
        """The step, how many characters of its first prompt this one starts with, and the rest."""
        first = self.firsts.setdefault(step, prompt)
        lengths = range(1, len(first) + 1)
        shared = bisect_left(lengths, True, key=lambda n: not prompt.startswith(first[:n]))
        return step, shared, prompt[shared:]
