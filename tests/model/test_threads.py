"""Readers decode on several threads, and may meet a type for the first time together."""

import subprocess
import sys

# Resolving the annotation lets a second thread decode while the first has the type half prepared.
RACE = """
import threading
import msgspec

def interrupt():
    if second.ident is None:
        second.start()
        second.join(1)  # it may rightly wait for us
    return int

class Inner(msgspec.Struct):
    number: "interrupt()"

class Outer(msgspec.Struct):
    inner: Inner

def decode():
    found.append(msgspec.convert({"inner": {"number": 7}}, Outer).inner.number)

found, second = [], threading.Thread(target=decode)
decode()
second.join()
print(found)
"""


def test_two_threads_may_be_the_first_to_decode_a_type():
    result = subprocess.run([sys.executable, "-c", RACE], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "[7, 7]\n")
