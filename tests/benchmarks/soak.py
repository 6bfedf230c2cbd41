"""Twenty minutes of churn and queries, with an outage in the middle. SOAK_MINUTES changes the length."""

import os
import random
import shutil
import time
from pathlib import Path

import psutil

from dsindex_client import Offline
from support.files import write, write_image

from .common import mounted, report, rss_mb, scratch, serving, until_ready

SECONDS = 60 * float(os.environ.get("SOAK_MINUTES", 20))


def churn(rng, top, truth):
    folder = f"{rng.randrange(20)}"
    name, dice = f"{folder}/{rng.randrange(100)}.png", rng.random()
    if dice < 0.75:
        truth[name] = rng.randrange(8, 40), rng.randrange(8, 40)
        write(write_image(top / name, *truth[name]).with_suffix(".txt"), f"caption {dice}")
    elif dice < 0.995:
        if truth.pop(name, None):
            (top / name).unlink()
    else:
        other = f"{rng.randrange(20)}"
        if other != folder and (top / folder).exists():
            shutil.rmtree(top / other, ignore_errors=True)
            (top / folder).rename(top / other)
            kept = {key: size for key, size in truth.items() if not key.startswith(f"{other}/")}
            truth.clear()
            truth.update(
                {
                    other + key[len(folder) :] if key.startswith(f"{folder}/") else key: size
                    for key, size in kept.items()
                }
            )


def soak():
    rng, samples, rounds, refusals = random.Random(0), [], 0, 0
    with scratch() as local, scratch() as backing, mounted(backing, "nas") as drive:
        roots = [(local, local, {}), (backing, drive.path, {})]
        with serving(local, drive.path, "--poll-interval", 2) as daemon:
            until_ready(daemon)
            process, started = psutil.Process(daemon.process.pid), time.monotonic()
            while (done := (time.monotonic() - started) / SECONDS) < 1:
                if (0.45 < done < 0.55) == bool(drive.process):
                    drive.unmount() if drive.process else drive.mount()
                for written, asked, truth in roots:
                    for _ in range(25):
                        churn(rng, written, truth)
                    try:
                        assert daemon.sizes(asked, "exact") == truth
                    except Offline:
                        assert not drive.process and asked == drive.path
                        refusals += 1
                    for route in ("/v1/buckets", "/v1/problems", "/v1/batches", "/metrics", "/"):
                        assert daemon.get(route, dir=asked, sync="none").status == 200 or not drive.process
                log_mb = Path(f"{daemon.db}-wal").stat().st_size / 1e6
                samples.append((done, rss_mb(process.pid), process.num_threads(), process.num_fds(), log_mb))
                rounds += 1
                time.sleep(0.5)
            is_exact = all(daemon.sizes(asked, "exact") == truth for _, asked, truth in roots)
            is_quiet = "Traceback" not in daemon.log
    early, late = (
        [max(column) for column in zip(*(row[1:] for row in samples if low < row[0] <= low + 0.25), strict=True)]
        for low in (0.15, 0.75)
    )
    names = ("RSS MB", "threads", "descriptors", "log MB")
    figures = "; ".join(f"{name} {a:.0f} to {b:.0f}" for name, a, b in zip(names, early, late, strict=True))
    figures += f"; {50 * rounds:,} changes; {2 * rounds - refusals:,} exact answers right, {refusals} refused offline"
    is_flat = all(b <= 1.1 * a + 2 for a, b in zip(early, late, strict=True))
    report(f"soak of {SECONDS / 60:g} minutes", figures, "flat; exact", is_flat and is_exact and is_quiet)
