"""A private network for the tests: a bridge, and a network namespace on it for each pod.

Nothing in it can reach the machine's own network, so the servers may use fixed ports.
"""

import fcntl
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import IPv4Network
from pathlib import Path

PODS = IPv4Network("10.244.0.0/16")
GATEWAY = str(PODS[1])
BRIDGE = "pods"

# From <linux/rtnetlink.h>, <linux/if_link.h>, <linux/veth.h> and <linux/sockios.h>.
RTM_NEWLINK = 16
REQUEST_ACK_EXCL_CREATE = 0x605
IFLA_IFNAME, IFLA_MASTER, IFLA_LINKINFO, IFLA_NET_NS_FD = 3, 10, 18, 28
IFLA_INFO_KIND, IFLA_INFO_DATA = 1, 2
VETH_INFO_PEER = 1
SIOCSIFFLAGS, SIOCSIFADDR, SIOCSIFNETMASK = 0x8914, 0x8916, 0x891C
IFF_UP = 1


def isolate() -> None:
    """Moves this process, which must have one thread, into the network. Needs no privilege."""
    user, group = os.getuid(), os.getgid()
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {user} 1")
    Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    _bring_up("lo")
    _add_link(BRIDGE, "bridge")
    _bring_up(BRIDGE, GATEWAY)


@contextmanager
def pod_namespace(address: str) -> Iterator[None]:
    """Processes that this thread starts in the block have `address` on an eth0 of their own."""
    own = "/proc/thread-self/ns/net"
    with open(own) as outside:
        os.unshare(os.CLONE_NEWNET)
        try:
            with open(own) as inside:
                os.setns(outside)
                peer = _link("eth0", _number(IFLA_NET_NS_FD, inside.fileno()))
                master = _number(IFLA_MASTER, socket.if_nametoindex(BRIDGE))
                _add_link(address, "veth", _attribute(VETH_INFO_PEER, peer), master)
                _bring_up(address)
                os.setns(inside)
            _bring_up("lo")
            _bring_up("eth0", address)
            yield
        finally:
            os.setns(outside)


def _attribute(kind: int, data: bytes) -> bytes:
    return struct.pack("HH", 4 + len(data), kind) + data + bytes(-len(data) % 4)


def _number(kind: int, value: int) -> bytes:
    return _attribute(kind, struct.pack("I", value))


def _link(name: str, attributes: bytes) -> bytes:
    """An empty ifinfomsg, and its attributes."""
    return bytes(16) + _attribute(IFLA_IFNAME, name.encode() + b"\0") + attributes


def _add_link(name: str, kind: str, data: bytes = b"", attributes: bytes = b"") -> None:
    info = _attribute(IFLA_INFO_KIND, kind.encode()) + _attribute(IFLA_INFO_DATA, data)
    body = _link(name, attributes + _attribute(IFLA_LINKINFO, info))
    header = struct.pack("IHHII", 16 + len(body), RTM_NEWLINK, REQUEST_ACK_EXCL_CREATE, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW) as kernel:
        kernel.send(header + body)
        (error,) = struct.unpack_from("i", kernel.recv(4096), 16)
    if error != 0:
        raise OSError(-error, f"cannot make a {kind}: {os.strerror(-error)}")


def _bring_up(name: str, address: str | None = None) -> None:
    with socket.socket() as handle:
        for request, value in ((SIOCSIFADDR, address), (SIOCSIFNETMASK, str(PODS.netmask))):
            if address and value:
                fields = name.encode(), socket.AF_INET, socket.inet_aton(value)
                fcntl.ioctl(handle, request, struct.pack("16sH2x4s16x", *fields))
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", name.encode(), IFF_UP))
