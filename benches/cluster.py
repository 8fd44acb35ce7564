"""What Dask costs a sweep: two workers of one thread, against two local threads. It needs two idle cores."""

import argparse
import statistics
import sys
import tempfile
import time

from distributed import Client, LocalCluster

import rdmasim

GRID = {"traffic.incast.size": ["400MB", "500MB"], "congestion.algorithm": ["none", "dcqcn"]}
SEEDS = 4
LEAST_SHARE, LEAST_SECONDS_A_RUN = 0.8, 1.0


def runs_a_second(client: Client | None) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        table = rdmasim.sweep("incast", vary=GRID, seeds=SEEDS, client=client, out=folder, threads=2, quiet=True)
        return len(table) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of which the median is taken")
    rounds = range(parser.parse_args().rounds)
    # The scheduler's and the workers' ports are all on loopback.
    places = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **places) as cluster, Client(cluster) as client:
        rates = [(runs_a_second(None), runs_a_second(client)) for _ in rounds]
    local, dask = map(statistics.median, zip(*rates, strict=True))
    share = statistics.median(far / near for near, far in rates)
    print("| A run, s | Local, runs a second | Dask, runs a second | Dask's share |\n|--:|--:|--:|--:|")
    print(f"| {2 / local:.2f} | {local:.2f} | {dask:.2f} | {share:.0%} |")
    if 2 / local < LEAST_SECONDS_A_RUN:
        print(f"The target is for runs of {LEAST_SECONDS_A_RUN:.0f} s or more, so this was a harder case.")
    if share < LEAST_SHARE:
        sys.exit(f"Dask must reach {LEAST_SHARE:.0%} of the local rate")


if __name__ == "__main__":
    main()
