"""`time_driver.py DRIVER`, in a trainer's environment: time one of `../shared/drivers`, without its imports.

Each line of standard input names a folder. A fork builds its dataset, so that no launch learns from an earlier one.
"""

import json
import os
import runpy
import sys
import time

driver = sys.argv[1]
sys.path[0] = os.path.dirname(driver)
results, sys.stdout = sys.stdout, sys.stderr
build = runpy.run_path(driver)["build"]
for folder in sys.stdin:
    if not os.fork():
        started = time.perf_counter()
        dataset = build(folder.rstrip("\n"))
        print(json.dumps({"seconds": time.perf_counter() - started, "dataset": dataset}), file=results, flush=True)
        os._exit(0)
    if os.wait()[1]:
        sys.exit("The launch failed.")
