"""python with_limits.py '{"module.NAME": 5}' ARGUMENTS: `dsindex ARGUMENTS`, with other values for some constants."""

import json
import pkgutil
import sys

from dsindex.__main__ import main

for target, value in json.loads(sys.argv.pop(1)).items():
    module, _, name = target.rpartition(".")
    assert hasattr(pkgutil.resolve_name(module), name), target
    setattr(sys.modules[module], name, value)
main()
