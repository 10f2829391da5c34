"""The `chainflow` program. It owns its process, so it may tune what the library leaves alone."""

import atexit
import gc
import sys


def run() -> None:
    gc.set_threshold(50_000)  # imports and traces make many objects, and little garbage
    atexit.register(_skip_last_collection)
    from chainflow.cli import main

    main(prog_name="chainflow")


def _skip_last_collection() -> None:
    """It would take apart every library. But a pipeline's code may need it to close a file."""
    from chainflow.spec.modules import PREFIX

    if not any(name.startswith(PREFIX) for name in list(sys.modules)):
        gc.freeze()


if __name__ == "__main__":
    run()
