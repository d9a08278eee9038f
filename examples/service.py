"""A tagger behind HTTP. Run `python examples/service.py bubs-ner 8000`, and POST a text to it."""

import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import bubs

tagger = bubs.Tagger.load(sys.argv[1])  # One tagger serves all threads.


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        size = self.headers.get("Content-Length", "")
        if not size.isdecimal() or int(size) > 1_000_000:
            self.send_error(413, "Send a Content-Length of at most 1,000,000")
            return
        try:
            answer = bubs.to_json(tagger.tag(self.rfile.read(int(size)).decode()))
        except UnicodeDecodeError:
            self.send_error(400, "Send UTF-8")
            return
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(answer.encode())


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler)
print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
