"""musubi-tuner's caching of a finished dataset, and the first index of videos.

`caching` needs slowfs, `../shared/drivers` and the variables in docs/contributing.md. Its time is that of both
scripts with --skip_existing and 8 workers on `nas`, without imports and models: stock once, the others as the median
of three. The videos are tiny, so stock's time is the drive's and not the decoder's.
"""

import json
import statistics
import time

from support.files import write
from support.videos import decoded_frames, video_bytes, write_video
from trainers import real

from .common import Skipped, mounted, report, scratch, serving, timed, until_ready
from .trainers import ATTRIBUTE_CACHE_S, report_speed_up

TRAINER = "musubi_caching"


def fill_videos(folder, count):
    for number in range(count):
        write_video(folder / f"clip{number:04}.mp4", 20 + number % 30, *((64, 48), (48, 96))[number % 2])


def measure(home, medium, count):
    (real.plain_images if medium == "image" else fill_videos)(home / "backing/in", count)
    keys = {f"{medium}_directory": "in", "caption_extension": ".txt", "resolution": 128, "enable_bucket": True}
    clips = {"target_frames": [1, 17]} if medium == "video" else {}
    config = write(home / "set.json", json.dumps({"datasets": [keys | clips]}))
    with real.started(TRAINER) as stock, mounted(home / "backing", "nas") as drive:
        stock(home / "backing", arguments=[str(config), "--num_workers", "64"])

        def launch(run):
            time.sleep(ATTRIBUTE_CACHE_S)
            flags = "--skip_existing", "--num_workers", "8", "--stats", str(drive.path / ".slowfs-stats")
            result = run(drive.path, arguments=[str(config), *flags])["datasets"]
            stages = result["latents"], result["text"]
            operations = sum(
                stage["ops"].get(name, 0) for stage in stages for name in ("stat", "list_page", "open", "read")
            )
            outcome = result["files"], [(stage["encoded"], stage["removed"]) for stage in stages]
            return sum(stage["seconds"] for stage in stages), operations, outcome

        baseline = launch(stock)
        for watch in "events", "poll":
            with serving(drive.path, "--watch", watch) as daemon:
                with real.started(TRAINER, "--strict", "--url", daemon.wait_ready(600).url) as hooked:
                    launches = [launch(hooked) for _ in range(3)]
                report_speed_up(f"caching of {count:,} finished {medium}s, --watch {watch}", baseline, launches, 25)


def caching():
    if reason := real.missing(TRAINER):
        raise Skipped(reason)
    for medium, count in ("image", 1000), ("video", 200):
        with scratch() as home:
            measure(home, medium, count)


def video_index():
    """100 clips of 5 seconds at 720p on the local disk, from the daemon's first answer; 3 of them decoded in full."""
    for extension in "mp4", "mkv":
        data = video_bytes(extension, 125, 1280, 720, scrolling=True)
        decode_s = statistics.median(timed(lambda data=data: decoded_frames(data)) for _ in range(3))
        with scratch() as home:
            for number in range(100):
                write(home / f"{number}.{extension}", data)
            with serving(home) as daemon:
                index_s = timed(lambda: until_ready(daemon))
                assert [video.frames for video in daemon.client.videos(home)] == [125] * 100
        figures = (
            f"{100 / index_s:.0f} a second; a full decode {1 / decode_s:.1f}; {100 * decode_s / index_s:.0f} times"
        )
        report(f"first index of {len(data) / 1e6:.1f} MB .{extension} videos", figures, "none", True)
