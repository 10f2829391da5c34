"""A stand-in for the Hugging Face hub on loopback: one listing call, and file downloads."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee00" * 5


class Hub(ThreadingHTTPServer):
    """Serves `repositories`, a mapping of OWNER/REPO to a mapping of file names to bytes."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        self.requests = []
        self.refusal = None
        """A (status, error code) to answer every request for a file with."""
        self.cut_short = set()
        """Files of which only the first half is sent."""
        self.before_download = lambda: None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose in these tests."""

    @property
    def downloads(self):
        prefix = f"/resolve/{COMMIT}/"
        paths = [path for method, path, _ in self.requests if method == "GET" and prefix in path]
        return [path.partition(prefix)[2] for path in paths]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.server.requests.append((self.command, path, self.headers.get("Authorization")))
        name, _, file = path.removeprefix("/api/models").partition(f"/resolve/{COMMIT}/")
        files = self.server.repositories.get(name.strip("/"))
        if files is None:
            self._answer(404, {"X-Error-Code": "RepoNotFound"})
        elif not file:
            siblings = [{"rfilename": each} for each in files]
            listing = {"id": name.strip("/"), "sha": COMMIT, "siblings": siblings}
            self._answer(200, {}, json.dumps(listing).encode())
        elif self.server.refusal:
            status, code = self.server.refusal
            self._answer(status, {"X-Error-Code": code})
        else:
            self._send_file(file, files[file])

    def do_HEAD(self):
        self.do_GET()

    def _send_file(self, name, content):
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
        if self.command == "GET":
            self.server.before_download()
            if name in self.server.cut_short:
                content = content[: len(content) // 2]
        self._answer(200, headers, content)

    def _answer(self, status, headers, body=b""):
        self.send_response(status)
        # The real hub sends such notices, and its client prints them.
        notice = {"X-HF-Warning": "unauthenticated; set a token for higher rate limits"}
        for name, value in (headers | notice | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
