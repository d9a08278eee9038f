"""A tagger behind HTTP. Run `python examples/service.py bubs-ner 8000`, and POST a text to it."""

import socket
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import bubs

MAX_BYTES = 1_000_000

tagger = bubs.Tagger.load(sys.argv[1])  # One tagger serves all threads.


class Handler(BaseHTTPRequestHandler):
    timeout = 30  # In seconds. A client that falls silent must not hold a thread for ever.

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            self.send_error(411, "Send a Content-Length")
            return
        if int(length) > MAX_BYTES:
            self.send_error(413, f"Send at most {MAX_BYTES:,} bytes")
            return
        body = self.rfile.read(int(length))
        if len(body) < int(length):
            self.send_error(400, "The body is shorter than its Content-Length")
            return
        try:
            text = body.decode()
        except UnicodeDecodeError:
            self.send_error(400, "Send UTF-8")
            return
        answer = bubs.to_json(tagger.tag(text)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


class Server(ThreadingHTTPServer):
    # Python lets 5 connections wait, and the system resets those that arrive beyond them.
    request_queue_size = socket.SOMAXCONN


server = Server(("127.0.0.1", int(sys.argv[2])), Handler)
print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
