"""Runs in the guest. Serves instance metadata on loopback, and runs what the test sends over a serial port.

Each message is one line of JSON, and gets one line back.
"""

import base64
import json
import os
import socket
import subprocess
import threading
import tty
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "guest-test"
# By path without its version, in base64.
documents: dict[str, str] = {}


class Metadata(BaseHTTPRequestHandler):
    def do_PUT(self) -> None:
        self.answer(200, TOKEN.encode())

    def do_GET(self) -> None:
        version, _, path = self.path.strip("/").partition("/")
        below = [name.removeprefix(f"{path}/") for name in documents if name.startswith(f"{path}/")]
        # cloud-init asks for a token only on hardware that it takes for EC2, and never for this version.
        if version == "latest" and self.headers["X-aws-ec2-metadata-token"] != TOKEN:
            self.answer(401, b"")
        elif path in documents:
            self.answer(200, base64.b64decode(documents[path]))
        elif path == "meta-data/public-keys" and below:
            self.answer(200, b"0=key")
        elif below:
            self.answer(200, "\n".join(sorted({"".join(name.partition("/")[:2]) for name in below})).encode())
        else:
            self.answer(404, b"")

    def answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def start() -> None:
    """The interface leads nowhere. It gives cloud-init a MAC address to configure."""
    mac = base64.b64decode(documents["meta-data/mac"]).decode()
    subprocess.run(["ip", "link", "add", "eth0", "address", mac, "type", "dummy"], check=True)
    server = ThreadingHTTPServer(("127.0.0.1", 8169), Metadata)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.sendto(b"READY=1", os.environ.pop("NOTIFY_SOCKET"))


def main() -> None:
    port = os.open("/dev/ttyS1", os.O_RDWR | os.O_NOCTTY)
    tty.setraw(port)
    with open(port, "rb", closefd=False) as requests, open(port, "w", buffering=1) as replies:
        print("{}", file=replies)
        for line in requests:
            request, reply = json.loads(line), {}
            if "documents" in request:
                documents.update(request["documents"])
                if "NOTIFY_SOCKET" in os.environ:
                    start()
            else:
                command = ["sh", "-c", "exec 2>&1\n" + request["run"]]
                done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
                reply = {"succeeded": done.returncode == 0, "output": done.stdout.decode(errors="replace")}
            print(json.dumps(reply), file=replies)


if __name__ == "__main__":
    main()
