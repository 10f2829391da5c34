"""Run a saved run again, answering from its record every call that has not changed.

`replaying` does so for an edited pipeline or with a step replaced, and `probing` to find by
experiment where a row went wrong. `original` brings back a run's pipeline and choice of models.
"""

from chainflow.replay.probing import probe
from chainflow.replay.replaying import Replay, Replayed

__all__ = ["Replay", "Replayed", "probe"]
