"""Evaluate pipelines whose model says what the data tells it to."""

import json
from textwrap import dedent

from chainflow import Backend, Reply
from chainflow.evaluation import evaluate


class Parrot(Backend):
    """The prompt is a JSON list of replies, which it gives in turn. The last one repeats."""

    continues = replaces_every_model = True

    def __init__(self):
        self.requests = []

    async def generate(self, request):
        self.requests.append(request)
        replies, _ = json.JSONDecoder().raw_decode(request.as_text())
        text = str(replies[min(request.turn, len(replies) - 1)])
        return Reply(text, output_tokens=len(text.split()))


def pipeline(settings="output: number", rest=""):
    """Its step `a` gets the replies in the column `says`."""
    return (
        f"inputs: {{says: json}}\nsteps:\n  a: {{prompt: '{{{{ says }}}}', {settings}}}\n"
        + dedent(rest)
    )


def rows(*pairs):
    """Each pair is a gold value and the reply, or a list of replies."""
    return [
        {"gold": gold, "says": says if isinstance(says, list) else [says]} for gold, says in pairs
    ]


def variants(source, *pairs, **options):
    return evaluate(source, rows(*pairs), **{"model": Parrot()} | options).variants


def one(source, *pairs, **options):
    (variant,) = variants(source, *pairs, **options)
    return variant
