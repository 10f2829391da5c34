import asyncio
from contextlib import ExitStack, closing
from itertools import count

import pytest

from chainflow.backends.llama import LlamaBackend
from chainflow.backends.llama.native import Model
from chainflow.backends.llama.prompts import Tokenizer
from support.tiny_models import write_model


@pytest.fixture
def tiny_file(tmp_path):
    numbers = count()
    return lambda *kind, **options: write_model(
        tmp_path / f"{next(numbers)}.gguf", *kind, **options
    )


@pytest.fixture
def load():
    """Loads a model on one thread, and closes it after the test."""
    with ExitStack() as stack:
        yield lambda path, **options: stack.enter_context(
            closing(LlamaBackend(path, threads=1, **options))
        )


@pytest.fixture
def tiny(load, tiny_file):
    return load(tiny_file())


@pytest.fixture(scope="module")
def real(starter):
    with closing(LlamaBackend(starter)) as backend:
        yield backend


@pytest.fixture(scope="session")
def ask():
    """Sends requests in one burst. One request gives a reply, and a list gives a list."""

    async def gather(backend, requests):
        async with asyncio.timeout(120):
            return await asyncio.gather(*map(backend.generate, requests))

    def ask(backend, requests):
        if isinstance(requests, list):
            return asyncio.run(gather(backend, requests))
        return ask(backend, [requests])[0]

    return ask


@pytest.fixture
def tokenizer_for(tiny_file):
    """The tokenizer of a tiny model, with no engine around it."""
    with ExitStack() as stack:

        def build(**options):
            model = stack.enter_context(closing(Model(tiny_file(**options))))
            return Tokenizer(model.vocabulary, model.chat_template, context=8192)

        yield build
