"""Times two Lambda runtimes from process start to their first response, with AWS replayed over loopback TLS.

Usage: cold_start.py FOLDER BINARY, where FOLDER holds recording.json. Prints each one's median as JSON.
"""

import json
import os
import queue
import re
import ssl
import statistics
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs

import botocore.httpsession

RUNS = 31
FOLDER = Path(sys.argv[1])
RECORDING = json.loads((FOLDER / "recording.json").read_text())

# By port. Each run has its own, or a late request from the last process could take its event.
events: dict[int, str] = {}
outcomes: queue.Queue[tuple[float, str, str]] = queue.Queue()
unsent: list[dict[str, str]] = []


class Handler(BaseHTTPRequestHandler):
    """Lambda's runtime API on one port, and the recorded services on the other."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        event = events.pop(self.connection.getsockname()[1], None)
        if event is None:
            threading.Event().wait()
            return
        headers = {
            "Lambda-Runtime-Aws-Request-Id": "1",
            "Lambda-Runtime-Deadline-Ms": str(int(time.time() + 60) * 1000),
            "Lambda-Runtime-Invoked-Function-Arn": "arn:aws:lambda:us-east-1:123456789012:function:poll",
            "Content-Type": "application/json",
        }
        self.answer(200, event, headers)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if self.path != "/":
            self.answer(202, "", {})
            outcomes.put((time.perf_counter(), self.path, body))
            return
        action = self.headers.get("X-Amz-Target", "").rpartition(".")[2] or parse_qs(body)["Action"][0]
        call = next(call for call in unsent if call["action"] == action)
        unsent.remove(call)
        self.answer(200, call["reply"], {})

    def answer(self, status: int, body: str, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body.encode()))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def serve(tls: ssl.SSLContext | None) -> int:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def make_certificate() -> tuple[ssl.SSLContext, Path]:
    """The bundle also holds the public roots, since a real cold start has to load those."""
    key, certificate, bundle = (FOLDER / name for name in ("key.pem", "certificate.pem", "bundle.pem"))
    request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=loopback"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    files = ["-keyout", str(key), "-out", str(certificate)]
    subprocess.run([*request.split(), *extensions.split(), *files], check=True, capture_output=True)
    bundle.write_text(Path(botocore.httpsession.where()).read_text() + certificate.read_text())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    # This server's time counts against both, and some systems would pick a group that is slow in OpenSSL.
    tls.set_ecdh_curve("X25519")
    return tls, bundle


def cold_start(command: list[str], environment: dict[str, str]) -> tuple[float, float]:
    """Seconds to the response, and the process's peak MiB."""
    unsent[:] = RECORDING["calls"]
    port = serve(None)
    events[port] = json.dumps(RECORDING["event"])
    environment = {**environment, "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{port}"}
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment, cwd=Path(__file__).parent, stdout=sys.stderr) as process:
        try:
            end, path, body = outcomes.get(timeout=60)
            status = Path(f"/proc/{process.pid}/status").read_text()
        finally:
            process.kill()
    if unsent or not path.endswith("/response"):
        sys.exit(f"{command[0]} left {[call['action'] for call in unsent]} uncalled, and sent {path} {body}")
    return end - start, int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def drop_from_page_cache(path: str) -> None:
    """Linux can map a file that a linker has just written in larger pieces, which count as resident."""
    with open(path, "rb") as file:
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> None:
    drop_from_page_cache(sys.argv[2])
    tls, bundle = make_certificate()
    environment = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_ENDPOINT_URL": f"https://127.0.0.1:{serve(tls)}",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CA_BUNDLE": str(bundle),
        "SSL_CERT_FILE": str(bundle),
        "AWS_LAMBDA_FUNCTION_NAME": "poll",
        "AWS_LAMBDA_FUNCTION_VERSION": "1",
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "512",
        "SPOTKEEPER_NAME": "spotkeeper",
        "SPOTKEEPER_TABLE": "spotkeeper",
        "SPOTKEEPER_STATE_MACHINE": "unused",
        "SPOTKEEPER_METRICS": "false",
        "SPOTKEEPER_ROLES": "unused",
        "SPOTKEEPER_KEYS": "unused",
        "RECORDING": str(FOLDER / "recording.json"),
        "HOME": str(FOLDER),
    }
    commands = {"rust": [sys.argv[2]], "python": [sys.executable, "-m", "awslambdaric", "boto3_poll.handler"]}
    # They take turns, so that other load on the machine falls on both.
    runs = [
        {name: cold_start(command, environment) for name, command in commands.items()} for _ in range(RUNS)
    ]
    medians = {
        name: {
            "seconds": statistics.median(run[name][0] for run in runs),
            "peak_mib": statistics.median(run[name][1] for run in runs),
        }
        for name in commands
    }
    print(json.dumps(medians))


if __name__ == "__main__":
    main()
