"""Profiles itself with the Python SDK, into the server named first, until its input ends."""

import sys
import threading
import time

import pyroscope


def planted_hot() -> int:
    total = 0
    for i in range(200_000):
        total += i * i % 7
    return total


def work() -> None:
    while True:
        with pyroscope.tag_wrapper({"route": "checkout"}):
            planted_hot()
        time.sleep(0.01)


pyroscope.configure(
    application_name="sdk.python",
    server_address=sys.argv[1],
    tags={"region": "eu"},
    upload_interval=1,
)
threading.Thread(target=work, daemon=True).start()
sys.stdin.read()
