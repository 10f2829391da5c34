"""A web application that embeds chainflow. Requests that arrive together share one batch.

python examples/web_app.py
curl localhost:8000 -d '{"question": "I had 9 plums and ate 2. How many are left?"}'
"""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import chainflow

MAX_BODY = 100_000


def make_server(session: chainflow.Session, plan: chainflow.Plan, port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            try:
                length = int(self.headers.get("Content-Length", 0))
                if not 0 <= length <= MAX_BODY:
                    raise ValueError(f"the body may have {MAX_BODY} bytes")
                result = session.run(plan, json.loads(self.rfile.read(length)))
            except (ValueError, chainflow.InputError) as error:
                self.answer(400, {"error": str(error)})
            except chainflow.ModelError:
                self.answer(503, {"error": "the model is not available"})
            else:
                self.answer(200, result.to_dict())

        def answer(self, status: int, body: object) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    return Server(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    # Load once, at start-up, and share the session between all requests.
    with (
        chainflow.Session() as shared,
        make_server(shared, chainflow.load("quickstart"), 8000) as server,
    ):
        server.serve_forever()
