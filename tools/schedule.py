"""Which experiment starts next, on how many cores, and how long the rest will take."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from plan import Run
from tqdm import tqdm

NEARLY_DONE = 0.95  # the most of its cost that a running experiment is credited with


def ready(waiting: list[Run], running: list[Run]) -> list[Run]:
    """The runs that may start: those marked first, then the dearest, so that no long one is left for the end."""
    held = {run.package for run in running if run.first}
    free = []
    for run in waiting:
        if run.package not in held:
            free.append(run)
        if run.first:
            held.add(run.package)
    return sorted(free, key=lambda run: (not run.first, -run.cost))


class Progress:
    """A bar on a terminal, and the time left: the cost to come, at the pace so far."""

    def __init__(self, runs: list[Run], cores: int) -> None:
        self.done = dict.fromkeys(runs, 0.0)
        self.total, self.cores = sum(run.cost for run in runs), cores
        self.start = self.tick = time.perf_counter()
        self.bar = tqdm(
            total=self.total, disable=None, leave=False, bar_format="{percentage:3.0f}%|{bar:20}| {desc}"
        )

    def update(self, running: dict[Run, int], finished: list[Run]) -> None:
        """Share out the time since the last call among the `running`, by their processes."""
        before, self.tick = self.tick, time.perf_counter()
        share = min(1.0, self.cores / max(1, sum(running.values())))
        for run, processes in running.items():
            self.done[run] = min(
                self.done[run] + (self.tick - before) * processes * share, NEARLY_DONE * run.cost
            )
        self.done |= {run: run.cost for run in finished}
        self.bar.n = sum(self.done.values())
        self.bar.set_description_str(f"{self.time_left()}: {', '.join(run.name for run in running)}")

    def time_left(self) -> str:
        done = sum(self.done.values())
        minutes = (self.total - done) * (self.tick - self.start) / max(done, 1e-9) / 60
        return f"about {minutes:.0f} min left" if minutes >= 1 else "under a minute left"


def run_all(
    runs: list[Run], execute: Callable[[Run, int], str], cores: int, side_by_side: bool
) -> Iterator[tuple[Run, str, str]]:
    """Call `execute(run, processes)` for each run; yield the run, what that gave, and the time left, as each ends.

    `side_by_side` runs one experiment a core: a process each costs less than a pool of workers each. One that
    others wait for gets every core. Otherwise they run one by one, in their order.
    """
    waiting, progress = list(runs), Progress(runs, cores)
    running: dict[Future[str], Run] = {}
    processes: dict[Run, int] = {}
    pool = ThreadPoolExecutor(cores)
    with progress.bar:
        while waiting or running:
            free = ready(waiting, list(running.values())) if side_by_side else waiting
            if free and len(running) < (cores if side_by_side else 1):
                run = free[0]
                share = cores if run.first or not side_by_side else cores // (len(waiting) + len(running))
                processes[run] = max(1, share) if run.takes_n_jobs else 1
                running[pool.submit(execute, run, processes[run])] = run
                waiting.remove(run)
                continue
            ended = wait(running, timeout=1, return_when=FIRST_COMPLETED).done
            progress.update(
                {run: processes[run] for run in running.values()}, [running[job] for job in ended]
            )
            for job in ended:
                yield running.pop(job), job.result(), progress.time_left()
