"""Daemon threads, which unlike an executor's cannot hold up the program's exit while a server is silent."""

import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

A = TypeVar("A")
R = TypeVar("R")


def spawn(name: str, work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, name=name, daemon=True)
    thread.start()
    return thread


def in_parallel(work: Callable[[A], R], items: Iterable[A], at_once: int = 8) -> list[R]:
    """Like map. After an error no more items are begun, and it is raised."""
    waiting = list(enumerate(items))[::-1]
    results: dict[int, R] = {}
    errors: list[Exception] = []
    lock = threading.Lock()

    def run() -> None:
        while True:
            with lock:
                if errors or not waiting:
                    return
                index, item = waiting.pop()
            try:
                results[index] = work(item)
            except Exception as error:
                errors.append(error)

    threads = [spawn("parallel", run) for _ in range(min(at_once, len(waiting)))]
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
    return [results[index] for index in sorted(results)]
