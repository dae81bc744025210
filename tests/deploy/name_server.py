"""Stands in for a cluster's DNS: the name of a Service has the addresses of its ready endpoints."""

import re
import socket
import socketserver
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from control_plane import Api
from network import GATEWAY

RESOLV_CONF = f"nameserver {GATEWAY}\n"
HEADER_BYTES = 12
TYPE_A, CLASS_IN = 1, 1
AUTHORITATIVE_ANSWER, NO_SUCH_NAME = 0x8400, 3
POINTER_TO_QUESTION = 0xC000 | HEADER_BYTES


def _answer(api: Api, query: bytes) -> bytes:
    labels, at = [], HEADER_BYTES
    while length := query[at]:
        labels.append(query[at + 1 : at + 1 + length].decode())
        at += 1 + length
    (kind,) = struct.unpack_from("!H", query, at + 1)
    name = re.fullmatch(r"([\w-]+)\.([\w-]+)\.svc\.cluster\.local", ".".join(labels))
    addresses = api.endpoints(name[2], name[1]) if name else []
    records = [
        struct.pack("!HHHIH", POINTER_TO_QUESTION, TYPE_A, CLASS_IN, 0, 4) + socket.inet_aton(each)
        for each in addresses
        if kind == TYPE_A
    ]
    flags = AUTHORITATIVE_ANSWER | (0 if addresses else NO_SUCH_NAME)
    header = query[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0)
    return header + query[HEADER_BYTES : at + 5] + b"".join(records)


@contextmanager
def serving(api: Api) -> Iterator[None]:
    class Handler(socketserver.DatagramRequestHandler):
        def handle(self) -> None:
            self.wfile.write(_answer(api, self.rfile.read()))

    with socketserver.UDPServer((GATEWAY, 53), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield
        finally:
            server.shutdown()
