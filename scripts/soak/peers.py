"""What the demo talks to: an XXL-JOB admin that is sometimes down, and alert channels that are dead."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Admin:
    """Remembers which runs have been reported."""

    def __init__(self) -> None:
        self.is_down = False
        self.reported: set[int] = set()
        admin = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if admin.is_down:
                    self.send_error(503)
                    return
                if self.path.endswith("/callback"):
                    results = body if isinstance(body, list) else body["callbackList"]
                    admin.reported.update(result["logId"] for result in results)
                self.send_response(200)
                self.end_headers()
                self.wfile.write(b'{"code": 200}')

            def log_message(self, format: str, *args: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()


class DeadChannels:
    """One port that refuses connections, and one that never answers."""

    def __init__(self) -> None:
        self._refusing = socket.socket()
        self._refusing.bind(("127.0.0.1", 0))
        self._silent = socket.create_server(("127.0.0.1", 0))
        self.urls = [f"http://127.0.0.1:{each.getsockname()[1]}/" for each in (self._refusing, self._silent)]
