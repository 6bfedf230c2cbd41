"""python -m benchmarks [ROW...], from tests/. With no names, every row but the soak."""

import sys

import psutil

from . import (
    asking,
    cluster,
    drives,
    file_server,
    first_run,
    launch,
    layer,
    load,
    local_launches,
    many_folders,
    other_trainers,
    scale,
    shards,
    shares,
    soak,
    trainers,
    videos,
)
from .common import Skipped

ROWS = [
    trainers.trainers,
    first_run.first_run,
    other_trainers.other_trainers,
    local_launches.local_launches,
    shares.shares,
    file_server.file_server,
    videos.caching,
    videos.video_index,
    layer.layer_calls,
    layer.layer_memory,
    shards.shards,
    drives.names,
    drives.waiting,
    drives.exact_operations,
    drives.hdd,
    drives.nas,
    drives.exact,
    drives.restart,
    cluster.cluster,
    launch.launch,
    load.visibility,
    load.lookups,
    load.crowd,
    load.heavy,
    scale.millions,
    scale.watched_millions,
    scale.flat,
    scale.empty_folders,
    many_folders.many_folders,
    asking.asking,
    asking.against_earlier,
]
BY_NAME = {row.__name__: row for row in (*ROWS, soak.soak)}

if unknown := set(sys.argv[1:]) - set(BY_NAME):
    sys.exit(f"No row called {', '.join(unknown)}. Choose from: {', '.join(BY_NAME)}.")
for row in [BY_NAME[name] for name in sys.argv[1:]] or ROWS:
    psutil.cpu_times_percent()
    try:
        row()
        stolen = getattr(psutil.cpu_times_percent(), "steal", 0)
        print(f"     | {row.__name__} | {stolen:.0f}% of the CPU time was stolen by the host", flush=True)
    except Skipped as reason:
        print(f"skip | {row.__name__} | {reason}", flush=True)
