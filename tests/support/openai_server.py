"""OpenAI-compatible servers on loopback: a real one, and a stand-in that fails to order."""

import json
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# It serves on a socket that the test has bound, so no other process can take the port first.
_REAL_SERVER = """
import socket, sys, uvicorn
from llama_cpp.server.app import create_app
from llama_cpp.server.settings import Settings

app = create_app(Settings(
    model=sys.argv[1], api_key=sys.argv[2], n_ctx=512, n_threads=1, n_threads_batch=1,
    logits_all=False, interrupt_requests=False, verbose=False,
))
print("loaded", flush=True)
config = uvicorn.Config(app, log_level="critical")
uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[3]))])
"""


@contextmanager
def real_server(model, key):
    """llama-cpp-python's own server. Gives its base URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-c", _REAL_SERVER, str(model), key, str(listener.fileno())]
        with subprocess.Popen(
            command, pass_fds=[listener.fileno()], stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                assert process.stdout.readline() == "loaded\n"
                yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
            finally:
                process.kill()


@dataclass
class Received:
    path: str
    headers: dict
    body: dict


class StandIn(ThreadingHTTPServer):
    """Gives its `answers` in order, and repeats the last. Each is a function of the `Exchange`."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answers = [says("Hello")]
        self.owner = "library"
        self.received = []
        self.hung_up = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.send(200, {"data": [{"id": "m", "owned_by": self.server.owner}]})

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append(Received(self.path, dict(self.headers), self.body))
        answers = self.server.answers
        (answers.pop(0) if len(answers) > 1 else answers[0])(self)

    def send(self, status, document, headers=None):
        data = (document if isinstance(document, str) else json.dumps(document)).encode()
        usual = {"Content-Type": "application/json", "Content-Length": len(data)}
        self.begin(status, usual | (headers or {}))
        self.wfile.write(data)

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def send_event(self, event):
        data = f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def choice(self, piece, finish=None):
        delta = piece if isinstance(piece, dict) else {"content": piece}
        content = {"text": piece} if "prompt" in self.body else {"delta": delta}
        return {"choices": [{"index": 0, "finish_reason": finish, **content}]}


def says(*pieces, finish="stop", extra=None, then="end"):
    """A stream of text or deltas, and an `extra` event. `then` is end, drop or hang."""

    def answer(exchange):
        exchange.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for piece in pieces:
            exchange.send_event(exchange.choice(piece))
        if finish:
            exchange.send_event(exchange.choice("", finish))
        if extra:
            exchange.send_event(extra)
        if then == "end":
            exchange.send_event("[DONE]")
            exchange.wfile.write(b"0\r\n\r\n")
            return
        exchange.close_connection = True
        if then == "hang":
            with suppress(ConnectionError):
                exchange.rfile.read(1)
            exchange.server.hung_up.set()

    return answer


def refuses(status, message="no", headers=None, **details):
    document = {"error": {"message": message, **details}}
    return lambda exchange: exchange.send(status, document, headers)


def knows_only(*fields, complaint="Unrecognized request argument supplied: {}", reply="Hello"):
    """Like a hosted service, it refuses the first field that it does not know."""

    def answer(exchange):
        unknown = [name for name in exchange.body if name not in fields]
        (refuses(400, complaint.format(unknown[0])) if unknown else says(reply))(exchange)

    return answer
