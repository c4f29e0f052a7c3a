"""A JSON server on this machine, to stand in for an outside service."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit


@contextmanager
def serve(answer):
    """Serve `answer(path, params)`, which returns `(status, body)` or `(status, body, headers)`.

    A body is JSON data, bytes, or an iterator of bytes. Yields the `url` and the `requests` seen.
    """
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            parts = urlsplit(self.path)
            params = dict(parse_qsl(parts.query))
            requests.append(SimpleNamespace(path=parts.path, params=params, headers=self.headers))
            status, body, *headers = answer(parts.path, params)
            if not isinstance(body, bytes) and not hasattr(body, "__next__"):
                body = json.dumps(body).encode()
            try:
                self.send_response(status)
                for name, value in dict(*headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.writelines([body] if isinstance(body, bytes) else body)
            except ConnectionError:
                pass  # The client gave up, as some tests want it to.

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.005])
        thread.start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", requests=requests)
        finally:
            server.shutdown()
            thread.join()
