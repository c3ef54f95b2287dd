"""Counts calls of Python functions. Unlike time, that measure of work does not depend on the machine."""

import sys


def calls_in(work):
    count = 0

    def note(_frame, event, _argument):
        nonlocal count
        count += event == "call"

    earlier = sys.getprofile()
    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(earlier)
    return count
