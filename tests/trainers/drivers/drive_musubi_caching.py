"""musubi-tuner's caching scripts, through the driver in the folder `shared` beside the checkout."""

import os
import sys
from pathlib import Path

import av
from common import opened, serve

sys.path.append(str(Path(__file__).resolve().parents[4] / "shared/drivers"))
import musubi_caching

open_video = av.open


def open_and_record(path):
    opened.append(os.path.abspath(path))
    return open_video(path)


def cache(arguments):
    try:
        return musubi_caching.run(musubi_caching.parse(arguments))
    except Exception as error:
        return {"error": type(error).__name__}


av.open = open_and_record
serve(cache)
