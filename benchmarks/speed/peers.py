"""The peers, each behind chainflow's back-end interface so that all get the very same prompts."""

import asyncio
import json
import socket
import subprocess
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from chainflow import Backend, Reply, Request

STUCK_SECONDS = 600
FOR_RAW_TEXT: dict = {}
"""More fields for every peer's raw completions."""
_LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def common_fields(request: Request) -> dict:
    settings = request.settings
    prompt = request.prompt
    is_raw = isinstance(prompt, str)
    asked = {"prompt": prompt, **FOR_RAW_TEXT} if is_raw else {"messages": [*map(asdict, prompt)]}
    return asked | {
        "temperature": settings.temperature,
        "max_tokens": settings.max_tokens,
        "stop": list(settings.stop),
        "seed": settings.seed,
        "top_p": 1.0,
        "top_k": 0,
        "min_p": 0.0,
    }


def options(request: Request) -> list[str]:
    """The words of a choice, from its pattern."""
    return request.constraint.pattern.removeprefix(" ?(?:").removesuffix(")").split("|")


def choice_grammar(request: Request) -> str:
    return "root ::= " + " | ".join(map(json.dumps, options(request)))


def reply_from(response: dict, index: int = 0) -> Reply:
    choice = response["choices"][index]
    text = choice["text"] if "text" in choice else choice["message"]["content"]
    tokens = 0 if index else response["usage"]["completion_tokens"]
    finish = "length" if choice["finish_reason"] == "length" else "end"
    return Reply(text or "", finish, output_tokens=tokens)


class LlamaLoop(Backend):
    """One call after another on `llama_cpp.Llama`."""

    def __init__(self, model: Path, threads: int) -> None:
        import llama_cpp

        self._grammar = llama_cpp.LlamaGrammar.from_string
        self._llama = llama_cpp.Llama(
            str(model),
            n_ctx=2048,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=True,
            verbose=False,
        )

    async def generate(self, request: Request) -> Reply:
        fields, constraint = common_fields(request), request.constraint
        if constraint and constraint.schema:
            fields["response_format"] = {"type": "json_object", "schema": constraint.schema}
        elif constraint:
            fields["grammar"] = self._grammar(choice_grammar(request), verbose=False)
        llama = self._llama
        create = llama.create_completion if "prompt" in fields else llama.create_chat_completion
        return reply_from(create(**fields))


class Server(Backend):
    """A server on loopback, a client to a slot. A vote asks for `together` samples at a time."""

    ready_path = ""

    def __init__(self, program: list[str], model: Path, threads: int, slots: int) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.samples = self.together = 1
        self._folder = tempfile.TemporaryDirectory()
        self._clients = ThreadPoolExecutor(slots)
        self._asked: dict[tuple, asyncio.Future] = {}
        command = program + self.arguments(model, threads, slots)
        self._process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while not self._is_ready():
            if self._process.poll() is not None:
                raise RuntimeError(f"the server ended: {' '.join(command)}")
            time.sleep(0.005)

    def arguments(self, model: Path, threads: int, slots: int) -> list[str]:
        raise NotImplementedError

    def choice_fields(self, request: Request) -> dict:
        raise NotImplementedError

    async def generate(self, request: Request) -> Reply:
        address, constraint, fields = request.address, request.constraint, common_fields(request)
        if constraint:
            schema = constraint.schema
            fields |= schema_fields(schema) if schema else self.choice_fields(request)
        group, index = divmod(address.sample, self.together)
        key = (address.row, address.step, group)
        if key not in self._asked:
            fields["n"] = min(self.together, self.samples - group * self.together)
            self._asked[key] = asyncio.wrap_future(self._clients.submit(self.post, fields))
        return reply_from(await self._asked[key], index)

    def post(self, fields: dict) -> dict:
        path = "/v1/completions" if "prompt" in fields else "/v1/chat/completions"
        return self._call(path, json.dumps(fields).encode())

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()

    def _call(self, path: str, body: bytes | None = None) -> dict:
        url, headers = f"http://127.0.0.1:{self.port}{path}", {"Content-Type": "application/json"}
        with _LOOPBACK.open(
            urllib.request.Request(url, body, headers), timeout=STUCK_SECONDS
        ) as response:
            return json.load(response)

    def _is_ready(self) -> bool:
        try:
            return self._call(self.ready_path) is not None
        except OSError:
            return False


def schema_fields(schema: dict) -> dict:
    return {
        "response_format": {"type": "json_schema", "json_schema": {"name": "r", "schema": schema}}
    }


class LlamaServer(Server):
    ready_path = "/health"

    def arguments(self, model: Path, threads: int, slots: int) -> list[str]:
        flags = {"--port": self.port, "-t": threads, "-tb": threads, "-np": slots, "-fa": "on"}
        flags |= {"--host": "127.0.0.1", "-m": model, "-c": max(2048, 640 * slots)}
        return [*(str(part) for flag in flags.items() for part in flag)]

    def choice_fields(self, request: Request) -> dict:
        return {"grammar": choice_grammar(request)}


class ExampleServer(Server):
    """`examples/server/server.py` in llama-cpp-python's source."""

    ready_path = "/healthz"

    def arguments(self, model: Path, threads: int, slots: int) -> list[str]:
        settings = {"path": str(model), "n_ctx": 16384, "n_seq_max": 64, "flash_attn": True}
        settings |= {"threads": threads, "threads_batch": threads, "n_batch": 512, "n_ubatch": 512}
        config = Path(self._folder.name, "config.json")
        server = {"host": "127.0.0.1", "port": self.port}
        config.write_text(json.dumps({"server": server, "model": settings}))
        return ["-C", str(config)]

    def choice_fields(self, request: Request) -> dict:
        return schema_fields({"enum": options(request)})  # it takes no grammar
