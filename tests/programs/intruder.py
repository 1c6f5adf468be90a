"""Calls the test step's own sockets as someone who does not belong to it.

Usage: intruder.py ADDRESS...   where each is HOST:PORT or @NAME. For each, it opens one connection
that stays silent and one that tries to read and abort, prints what came back, and waits.
"""

import socket
import struct
import sys
import time


def call(address):
    if address.startswith("@"):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect("\0" + address[1:])
        return connection
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host, int(port)))


def request(address):
    if address.startswith(("@", "127.")):
        return b"cmd=initack pmiid=0\ncmd=get kvsname=x key=PMI_process_mapping\ncmd=abort exitcode=9\n"
    # A whole Hello of the last of three nodes, with a guessed secret.
    hello = struct.pack("<I32siiiI2sQBI", 32, b"0" * 32, 2, 3, 3, 2, b"n3", 0, 0, 0)
    return struct.pack("<I", len(hello)) + hello


silent = [call(address) for address in sys.argv[1:]]
answers = b""
for address in sys.argv[1:]:
    talker = call(address)
    talker.settimeout(5)
    try:
        talker.sendall(request(address))
        answers += talker.recv(4096)
    except ConnectionError:
        pass
print(answers, flush=True)
time.sleep(60)
