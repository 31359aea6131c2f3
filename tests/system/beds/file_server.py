"""usage: file_server.py HOST PORT FOLDER LOGIN"""

import base64
import functools
import http.server
import sys


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        login = sys.argv[4].encode()
        if (
            not login
            or self.headers["Authorization"] == f"Basic {base64.b64encode(login).decode()}"
        ):
            return super().do_GET()
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="packages"')
        self.send_header("Content-Length", "0")
        self.end_headers()


if __name__ == "__main__":
    handler = functools.partial(Handler, directory=sys.argv[3])
    http.server.ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), handler).serve_forever()
