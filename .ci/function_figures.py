"""Stands in for Lambda and for DynamoDB's TLS front end, and measures functions between the two.

Started by .ci/long/function-figures. Exits 1 if a figure misses its target.
"""

import json
import os
import ssl
import subprocess
import sys
import threading
import time
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue
from statistics import median
from typing import Any

BINARIES, TABLE_URL, SCRATCH = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
COLD_STARTS, WARM_UP, ROUNDS, REQUESTS = 21, 100, 15, 100

Respond = Callable[[BaseHTTPRequestHandler, bytes], tuple[dict[str, str], bytes]]


def serve(respond: Respond, tls: ssl.SSLContext | None = None) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True
        wbufsize = -1

        def handle(self) -> None:
            with suppress(OSError):  # every function is killed in the end
                super().handle()

        def do_POST(self) -> None:
            headers, body = respond(self, self.rfile.read(int(self.headers["content-length"] or 0)))
            self.send_response_only(200)
            for name, value in {**headers, "content-length": str(len(body))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    return server


class Table:
    """While frozen it drops writes and remembers reads, so an event does the same each time."""

    def __init__(self) -> None:
        self.frozen = True
        self.calls: list[tuple[str, Any]] = []
        self.reads: dict[str, bytes] = {}
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(SCRATCH / "certificate.pem", SCRATCH / "key.pem")
        self.url = f"https://127.0.0.1:{serve(self.respond, tls).server_port}"

    def respond(self, request: BaseHTTPRequestHandler, body: bytes) -> tuple[dict[str, str], bytes]:
        operation, parameters = request.headers["x-amz-target"].split(".")[1], json.loads(body)
        self.calls.append((operation, parameters))
        if self.frozen and operation in ("PutItem", "TransactWriteItems"):
            return {}, b"{}"
        key = json.dumps(parameters, sort_keys=True)
        if not self.frozen or key not in self.reads:
            headers = {name: value for name, value in request.headers.items() if name != "host"}
            with urllib.request.urlopen(urllib.request.Request(TABLE_URL, body, headers)) as reply:
                self.reads[key] = reply.read()
        return {}, self.reads[key]

    def commit(self, name: str) -> None:
        """Lets a function's event take effect, for the next step of the sale."""
        self.frozen = False
        with start(name, self) as function:
            function.invoke(event(name))
        self.frozen = True
        self.reads.clear()


class Function:
    """One process, and the Runtime API that it polls."""

    def __init__(self, name: str, table: Table, variables: dict[str, str]) -> None:
        self.events: Queue[bytes] = Queue()
        self.replies: Queue[bytes] = Queue()
        self.server = serve(self.respond)
        variables = variables | {
            "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{self.server.server_port}",
            "AWS_LAMBDA_FUNCTION_NAME": name,
            "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "512",
            "AWS_ENDPOINT_URL": table.url,
            "HOLDFAST_ENDPOINT": table.url,
            "HOLDFAST_TABLE": "holdfast",
            "SSL_CERT_FILE": str(SCRATCH / "roots.pem"),
        }
        variables |= {key: value for key, value in os.environ.items() if key.startswith("AWS_")}
        with open(SCRATCH / f"{name}.log", "w") as log:
            self.started = time.perf_counter()
            self.process = subprocess.Popen(binary(name), env=variables, stdout=log, stderr=log)

    def respond(self, request: BaseHTTPRequestHandler, body: bytes) -> tuple[dict[str, str], bytes]:
        if request.command == "POST":
            self.replies.put(body)
            return {}, b""
        body = self.events.get()
        return {
            "lambda-runtime-aws-request-id": str(uuid.uuid4()),
            "lambda-runtime-deadline-ms": str(int(time.time() + 29) * 1000),
            "lambda-runtime-invoked-function-arn": "arn:aws:lambda:us-east-1:0:function:measured",
        }, body

    def invoke(self, event: bytes) -> None:
        self.events.put(event)
        reply = json.loads(self.replies.get(timeout=30))
        assert reply.get("statusCode") in (200, 201), reply

    def cpu_ms(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e6

    def warm_cpu_ms(self, event: bytes, requests: int) -> float:
        before = self.cpu_ms()
        for _ in range(requests):
            self.invoke(event)
        return (self.cpu_ms() - before) / requests

    def peak_resident_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


@contextmanager
def start(name: str, table: Table, **variables: str) -> Iterator[Function]:
    function = Function(name, table, variables)
    try:
        yield function
    finally:
        function.process.kill()
        function.process.wait()
        function.server.shutdown()
        function.server.server_close()


def binary(name: str) -> Path:
    return BINARIES / name / "bootstrap"


def event(name: str) -> bytes:
    return Path(f"events/{name}.json").read_bytes()


def cold_start_ms(name: str, event: bytes, table: Table) -> float:
    with start(name, table) as function:
        function.invoke(event)
        return (time.perf_counter() - function.started) * 1000


def report(figure: str, ours: float, limit: float, theirs: float | None = None) -> bool:
    value = ours / theirs if theirs else ours
    detail = f"{ours:.3f} / {theirs:.3f} = " if theirs else ""
    print(
        f"  {figure:<26}{detail}{value:.2f}, at most {limit}{'' if value <= limit else ': MISSED'}"
    )
    return value <= limit


def measure(name: str, table: Table) -> bool:
    """Takes turns with the baselines, so that a busy machine slows both alike."""
    request = event(name)
    cold = [[cold_start_ms(n, request, table) for n in (name, "stock")] for _ in range(COLD_STARTS)]
    with start(name, table) as ours:
        ours.warm_cpu_ms(request, WARM_UP)
        table.calls.clear()
        ours.invoke(request)
        calls = table.calls.copy()
        assert calls[-1][0] == "TransactWriteItems", f"{name} was not made to write"
        with start("bare", table, CALLS=json.dumps(calls)) as bare:
            bare.warm_cpu_ms(request, WARM_UP)
            warm = [[f.warm_cpu_ms(request, REQUESTS) for f in (ours, bare)] for _ in range(ROUNDS)]
        resident = ours.peak_resident_mb()

    print(f"{name}: {', '.join(operation for operation, _ in calls)}")
    cold_ours, cold_stock = (median(column) for column in zip(*cold, strict=True))
    warm_ours, warm_bare = (median(column) for column in zip(*warm, strict=True))
    met = [
        report("cold start / stock, ms", cold_ours, 0.333, cold_stock),
        report("warm CPU / bare SDK, ms", warm_ours, 1.3, warm_bare),
        report("binary, MB", binary(name).stat().st_size / 1e6, 12),
        report("peak resident, MB", resident, 32),
    ]
    return all(met)


def main() -> int:
    table = Table()
    table.commit("catalog")
    met = True
    for name in ("charge", "reserve", "pay"):
        met &= measure(name, table)
        table.commit(name)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
