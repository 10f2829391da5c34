"""Diagnostics go through structlog to the standard logger `chainflow`, and nowhere by default."""

import logging

LOGGER = logging.getLogger("chainflow")


def debug(event: str, **fields: object) -> None:
    """Log one event with its fields, if the host application listens at debug level."""
    if LOGGER.isEnabledFor(logging.DEBUG):
        import structlog  # here, because importing it would add to every start-up

        renderer = structlog.processors.KeyValueRenderer(key_order=["event"])
        structlog.wrap_logger(LOGGER, processors=[renderer]).debug(event, **fields)
