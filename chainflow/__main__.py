"""The `chainflow` program. It owns its process, so it may tune what the library leaves alone."""

import gc


def run() -> None:
    gc.set_threshold(50_000)  # imports and traces make many objects, and little garbage
    from chainflow.cli import main

    main(prog_name="chainflow")


if __name__ == "__main__":
    run()
