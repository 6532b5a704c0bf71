"""A gate at a URL, reached through a relay that can lose requests and answers."""

import asyncio
import http.client
import json
import os
import signal
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from harness import ALLOW, PATIENCE, until
from opentelemetry import trace

from stepgate_sdk import Gate, GateUnavailable, RequestRejected, current_call


class Relay(ThreadingHTTPServer):
    """Serves the gate under `/gate`. `before` may answer for it, and `after` may lose an answer."""

    def __init__(self, upstream, token):
        super().__init__(("127.0.0.1", 0), Forward)
        self.upstream = upstream
        self.options = {"url": f"http://127.0.0.1:{self.server_port}/gate/", "token": token}
        self.before = lambda request: None
        self.after = lambda answer: True


class Forward(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, data = self.server.before(self), b""
        if status is None:
            upstream = http.client.HTTPConnection(self.server.upstream)
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            upstream.request(self.command, self.path.removeprefix("/gate"), body, headers)
            response = upstream.getresponse()
            status, data = response.status, response.read()
            upstream.close()
            if not self.server.after(json.loads(data)):
                return
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST

    def log_message(self, *_):
        """Keep the tests' output quiet."""


@pytest.fixture
def relay(project):
    binary = os.environ["STEPGATE_BIN"]
    made = subprocess.run(
        [binary, "token", "bot", "--role", "caller"], capture_output=True, text=True
    )
    token = next(word for word in made.stderr.split() if word.startswith("sgt_"))
    project.configure(ALLOW + made.stdout)
    command = [binary, "serve", "--listen", "127.0.0.1:0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            with Relay(
                urlsplit(json.loads(server.stdout.readline())["url"]).netloc, token
            ) as relay:
                threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
                yield relay
                relay.shutdown()
        finally:
            server.kill()


def call_id(_):
    return current_call().id


def test_a_token_admits_its_caller_and_is_never_shown(project, relay):
    token = relay.options["token"]
    gate = project.gate(url=f"http://{relay.upstream}", token=token)
    assert gate.call("pay", {}, lambda _: "paid") == "paid"
    with pytest.raises(RequestRejected) as rejected:
        project.gate(url=relay.options["url"], token=token + "x").call("pay", {}, project.pay)
    with pytest.raises(ValueError, match="token") as malformed:
        Gate(relay.options["url"], token + "\nx")
    assert rejected.value.status == 401
    assert token not in f"{gate!r} {rejected.value!r} {malformed.value!r}"


def test_https_needs_a_trusted_certificate(project, relay, monkeypatch):
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=gate"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(f"{request} {files}".split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    relay.socket = context.wrap_socket(relay.socket, server_side=True)
    options = relay.options | {"url": relay.options["url"].replace("http", "https")}
    with pytest.raises(GateUnavailable, match="certificate"):
        project.gate(**options).call("pay", {}, project.pay)
    monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
    assert project.gate(**options).call("pay", {}, lambda _: "paid") == "paid"


def test_no_tool_runs_without_an_answer_from_the_gate(project, relay):
    gate = project.gate(**relay.options, timeout=0.3)
    relay.before = lambda _: 307
    with pytest.raises(RequestRejected, match="307"):
        gate.call("pay", {}, project.pay)
    relay.before = lambda _: 503
    with pytest.raises(GateUnavailable):
        gate.call("pay", {}, project.pay)
    relay.shutdown()
    relay.server_close()
    with pytest.raises(GateUnavailable):
        gate.call("pay", {}, project.pay)
    assert project.payments() == []


def test_a_lost_answer_is_asked_for_again(project, relay):
    states = []
    relay.after = lambda answer: states.append(answer["state"]) or len(states) % 2 == 0
    project.gate(**relay.options).call("pay", {}, project.pay)
    assert states == ["go", "go", "done", "done"]
    assert len(project.payments()) == 1


@pytest.mark.parametrize("closing", [False, True])
def test_a_result_that_cannot_be_reported_is_returned_and_offered_again(project, relay, closing):
    gate, observer = project.gate(**relay.options, timeout=1), project.gate(**relay.options)
    relay.before = lambda request: 503 if request.path.endswith("finish") else None
    id = gate.call("pay", {}, call_id)
    assert observer.wait(id, 0).state == "in_progress"
    relay.before = lambda _: None
    if closing:
        gate.close()
    assert observer.wait(id, PATIENCE).result == id


def test_a_result_is_offered_again_after_a_proxy_has_lost_its_route(project, relay):
    gate = project.gate(**relay.options)
    relay.before = lambda request: 404 if request.path.endswith("finish") else None
    id = gate.call("pay", {}, call_id)
    relay.before = lambda _: None
    gate.close()
    assert project.gate(**relay.options).wait(id, 0).result == id


def test_an_outcome_gets_past_a_proxy_that_refuses_its_long_result(project, relay):
    gate = project.gate(**relay.options)
    relay.before = lambda request: 413 if int(request.headers["Content-Length"]) > 50_000 else None
    assert gate.call("pay", {}, lambda _: "x" * 60_000, key="k") == "x" * 60_000
    assert gate.call("pay", {}, project.pay, key="k").startswith("[The result had 60002 bytes.")


def test_a_go_that_comes_after_cancellation_is_given_back(project, relay):
    gate = project.gate(**relay.options)
    answers, cancelled = [], threading.Event()
    relay.after = lambda answer: answers.append(answer) or cancelled.wait()

    async def main():
        task = asyncio.create_task(gate.acall("pay", {}, project.pay))
        await asyncio.to_thread(until, lambda: answers)
        task.cancel()
        await asyncio.wait([task])
        cancelled.set()

    asyncio.run(main())
    assert gate.wait(answers[0]["id"], PATIENCE).code == "failed"
    assert project.payments() == []


def test_a_go_that_ctrl_c_cuts_off_is_given_back(project, relay):
    gate = project.gate(**relay.options)
    answers, asked_again = [], threading.Event()

    def interrupt_first(answer):
        answers.append(answer)
        if len(answers) > 1:
            asked_again.set()
            return True
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return not asked_again.wait(PATIENCE)

    relay.after = interrupt_first
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        gate.call("pay", {}, project.pay)
    signal.signal(signal.SIGINT, previous)
    assert gate.wait(answers[0]["id"], PATIENCE).code == "failed"
    assert project.payments() == []


def test_a_call_carries_the_current_span(project, relay):
    gate = project.gate(**relay.options)
    headers = []
    relay.before = lambda request: headers.append(request.headers["traceparent"])
    span = trace.NonRecordingSpan(trace.SpanContext(0xAB, 0xCD, False, trace.TraceFlags(1)))
    with trace.use_span(span):
        asyncio.run(gate.acall("pay", {}, lambda _: asyncio.sleep(0)))
    assert headers[0] == f"00-{0xAB:032x}-{0xCD:016x}-01"
