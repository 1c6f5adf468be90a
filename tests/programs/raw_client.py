"""Speaks the wire protocols by hand on PMI_PORT. Usage: raw_client.py SCENARIO"""

import os
import socket
import sys
import time

RANK, SIZE = int(os.environ["PMI_RANK"]), int(os.environ["PMI_SIZE"])
host, port = os.environ["PMI_PORT"].split(":")
server = socket.create_connection((host, int(port)))
server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
replies = server.makefile("rb")


def value_of(rank):
    return ((f"{rank} ;=" * 400)[:1023] + "!").encode()


def pmi2(body):
    return b"%-6d%s" % (len(body), body)


def conversation():
    """Put, fence and get in each protocol, with the replies that must come back."""
    peer = (RANK + 1) % SIZE
    return [
        (b"cmd=put kvsname=x key=k%d value=%s\n" % (RANK, value_of(RANK)), b"cmd=put_result rc=0\n"),
        (b"cmd=barrier_in\n", b"cmd=barrier_out rc=0\n"),
        (b"cmd=get kvsname=x key=k%d\n" % peer, b"cmd=get_result rc=0 value=%s\n" % value_of(peer)),
        (b"cmd=put kvsname=x key=long value=%s\n" % (b"x" * 1025),
         b"cmd=put_result rc=1 msg=over_limit\n"),
        (pmi2(b"cmd=kvs-get;key=k%d;" % peer),
         pmi2(b"cmd=kvs-get-response;rc=0;found=TRUE;value=%s;"
              % value_of(peer).replace(b";", b";;"))),
        (b"cmd=finalize\n", b"cmd=finalize_ack rc=0\n"),
    ]


server.sendall(b"cmd=initack pmiid=%d\n" % RANK)
assert [replies.readline() for _ in range(4)][2] == b"cmd=set rank=%d\n" % RANK
scenario = sys.argv[1]
if scenario in ("split", "joined"):
    requests, expected = (b"".join(side) for side in zip(*conversation()))
    step = 7 if scenario == "split" else len(requests)
    for start in range(0, len(requests), step):
        server.sendall(requests[start:start + step])
        time.sleep(0.0005)
    assert replies.read(len(expected)) == expected
    print("passed")
elif scenario == "flood":
    put = b"cmd=put kvsname=x key=k value=%s\n" % (b"x" * 1000)
    for sent in range(100, 100_000, 100):
        server.sendall(put * 100)
        if b"over_limit" in b"".join(replies.readline() for _ in range(100)):
            print("refused after", sent)
            break
elif RANK == 3:
    try:
        server.sendall({"oversized": b"999999", "endless": b"cmd=" + b"x" * 70_000,
                        "malformed": b"GET / HTTP/1.0\r\n"}[scenario])
        assert replies.read() == b""
    except ConnectionError:
        pass
    print("cut off")
