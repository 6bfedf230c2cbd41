"""`time_driver.py DRIVER FOLDER`, in a trainer's environment: time one of `../shared/drivers`, without its imports."""

import contextlib
import json
import os
import runpy
import sys
import time

driver, folder = sys.argv[1:]
sys.path[0] = os.path.dirname(driver)
with contextlib.redirect_stdout(sys.stderr):
    build = runpy.run_path(driver)["build"]
    started = time.perf_counter()
    dataset = build(folder)
    seconds = time.perf_counter() - started
print(json.dumps({"seconds": seconds, "dataset": dataset}))
