"""Short ways to run a scripted row."""

from textwrap import dedent

import chainflow
from chainflow import testing


def run(yaml, inputs=None, functions=None, **replies):
    return testing.run(chainflow.load(dedent(yaml) + "\n", functions=functions), inputs, replies)


def run_step(settings, *replies, **inputs):
    """Run a pipeline whose one step, `a`, has these settings and gets these replies."""
    declared = ", ".join(f"{name}: json" for name in inputs)
    yaml = f"inputs: {{{declared}}}\nsteps:\n  a: {{prompt: Go, {settings}}}"
    return run(yaml, inputs, a=list(replies))


def failed_checks(result):
    return [failure.check for failure in result.failures]
