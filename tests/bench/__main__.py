"""Measures the installed command on a real API server, beside k9s, kubectl and a bare download."""

import argparse
import contextlib
import os
import platform
import signal
import sys
import time

import psutil

from tests.bench import cluster, fleet, report, traffic
from tests.bench.measures import CHURN_RATE, K9S, Measures
from tests.bench.session import Failed
from tests.lab import programs
from tests.lab.command import COMMAND, compile_package

# In the order in which they run. Churn is last, as it leaves the server with garbage to collect.
MEASURES = {
    "download": "the core lists, read and thrown away",
    "help": "--help and --version",
    "get": "get nodes, and get pods --node",
    "audit": "audit",
    "questions": "fit, what-if and report",
    "mcp": "each of the MCP server's tools, once the cluster is loaded",
    "drain": "drain --dry-run of one node, and kubectl's",
    "start": "the app's first row, every count, and memory",
    "loading": "keys while the app loads",
    "cpu": "the app's CPU, idle and with heartbeats",
    "keys": "keys, and a change at the server",
    "snapshot": "writing a snapshot and reopening it",
    "k9s": "k9s's first row, every count, memory and CPU",
    "kubectl": "kubectl get -o yaml of the core kinds",
    "churn": "keys, CPU and memory while pods change",
}
RIVALS = ("k9s", "kubectl")
# These take many samples or a long window in one run.
ONCE = ("cpu", "keys", "churn")


def parse():
    parser = argparse.ArgumentParser(
        prog="python -m tests.bench",
        description=__doc__,
        epilog="measures:\n" + "\n".join(f"  {name:10}{text}" for name, text in MEASURES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )

    def option(name, default, text, **more):
        parser.add_argument(name, default=default, help=f"{text} (default: %(default)s)", **more)

    option("--sizes", [100, 1000], "numbers of nodes", type=int, nargs="+", metavar="N")
    for name, text in (("--only", "take only these measures"), ("--skip", "leave these out")):
        parser.add_argument(name, nargs="+", choices=MEASURES, default=[], metavar="MEASURE", help=text)
    option("--repeats", 3, f"runs of each measure but {', '.join(ONCE)}", type=int)
    text = "runs of k9s and kubectl (default: as --repeats, but 1 from 1,000 nodes and 0 from 5,000)"
    parser.add_argument("--rival-repeats", type=int, help=text)
    option("--rounds", 15, "rounds of keys and of changes; each has over 20 presses", type=int)
    option("--seconds", 10, "window for a CPU figure", type=float)
    option("--churn-seconds", 30, "window for memory under churn; 600 is the full test", type=float)
    option("--timeout", 600, "seconds before a program counts as failed", type=float)
    parser.add_argument("--command", default=COMMAND, help="another installation to measure")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--prepare", action="store_true", help="only build the cached data")
    modes.add_argument("--serve", action="store_true", help="run the first size, with heartbeats, until Ctrl-C")
    parser.add_argument("--churn", type=int, help=f"pod changes a second (default: {CHURN_RATE}, but 0 with --serve)")
    options = parser.parse_args()
    if not all(20 <= size <= cluster.MAX_NODES for size in options.sizes):
        parser.error(f"sizes go from 20 to {cluster.MAX_NODES}")
    return options


def repeats(name, size, options):
    if name in options.skip or (options.only and name not in options.only):
        return 0
    if name not in RIVALS:
        return 1 if name in ONCE else options.repeats
    if options.rival_repeats is not None:
        return options.rival_repeats
    return options.repeats if size < 1000 else int(size < 5000)


def measure(size, options):
    """The samples, and a line for each measure that failed."""
    failures = []
    print(f"{size} nodes: starting the cluster", file=sys.stderr)
    with cluster.running(size) as big:
        measures = Measures(big, options)
        for name in MEASURES:
            for _ in range(repeats(name, size, options)):
                started = time.monotonic()
                earlier = {figure: list(values) for figure, values in measures.samples.items()}
                try:
                    measures.take(name)
                except (Failed, programs.Unavailable) as error:
                    print(f"{size} nodes: {name} failed: {error}", file=sys.stderr)
                    failures.append(f"- `{name}` failed: {str(error).splitlines()[0]}")
                    # The time to a wrong answer is no result.
                    measures.samples.clear()
                    measures.samples.update(earlier)
                    break
                print(f"{size} nodes: {name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return measures.samples, failures


def benchmark(options):
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, load {os.getloadavg()[0]:.1f} at the start. "
        f"Python {platform.python_version()}, Kubernetes {programs.KUBERNETES}, k9s {K9S}. "
        "Medians, except where a row says p99."
    )
    sys.setswitchinterval(0.001)  # The traffic threads must not hold up the reading of the terminal.
    results, failed = {}, False
    for size in sorted(options.sizes):
        results[size], failures = measure(size, options)
        failed |= bool(failures)
        print(f"\n### {size:,} nodes, {size * fleet.PODS:,} pods\n\n{report.table(results, size)}\n")
        print("\n".join(failures), flush=True)
    return int(failed)


def serve(options):
    with (
        contextlib.suppress(KeyboardInterrupt),
        cluster.running(options.sizes[0]) as big,
        traffic.heartbeats(big),
        traffic.pod_churn(big, options.churn or 0),
    ):
        big.lab.announce()
        signal.pause()


def main():
    options = parse()
    if options.prepare:
        for size in options.sizes:
            print(cluster.prepare(size))
        return 0
    compile_package()
    return serve(options) if options.serve else benchmark(options)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except programs.Unavailable as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
