"""Run rows on the workers of a Ray cluster. Ray itself is imported only when a session starts."""

from chainflow.cluster.session import RaySession, open_session

__all__ = ["RaySession", "open_session"]
