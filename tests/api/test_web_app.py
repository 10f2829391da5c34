import json
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import chainflow
from chainflow.testing import Script

APP = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "web_app.py"))


def test_the_example_answers_many_requests_and_refuses_bad_ones():
    plan = chainflow.load("inputs: {n: number}\nsteps: {a: {prompt: '{{ n }}', output: number}}")

    def post(body):
        with closing(HTTPConnection(*server.server_address, timeout=30)) as connection:
            connection.request("POST", "/", body)
            with connection.getresponse() as response:
                return response.status, json.load(response)

    with (
        chainflow.Session(Script({"a": lambda request: request.as_text()})) as session,
        APP["make_server"](session, plan, 0) as server,
        ThreadPoolExecutor(8) as pool,
    ):
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        answers = list(pool.map(post, [json.dumps({"n": n}) for n in range(16)]))
        refusals = [post(body)[0] for body in ("{}", "[1]", "not json")]
        server.shutdown()
    assert [body["outputs"]["a"] for _, body in answers] == list(range(16))
    assert refusals == [400] * 3
