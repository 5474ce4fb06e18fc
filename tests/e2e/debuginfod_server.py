"""A stand-in for a debuginfod server, on the loopback interface."""

import http.server
import re
import threading

from harness import run


def build_id_of(path):
    return re.search(r"Build ID: (\w+)", run(["readelf", "-n", path]).stdout)[1]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        build_id = re.fullmatch(r"/buildid/(\w+)/debuginfo", self.path)[1]
        self.server.asked.append(build_id)
        try:
            body = self.server.files[build_id].read_bytes()
        except KeyError:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100])
        self.server.may_finish.wait()
        self.wfile.write(body[100:])

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    """Serves `files`, by build id. Each stops after its first bytes while `may_finish` is clear."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.asked = {}, []
        self.may_finish = threading.Event()
        self.may_finish.set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        """A client that gives up breaks the connection."""

    def close(self):
        self.may_finish.set()
        self.shutdown()
        self.server_close()
