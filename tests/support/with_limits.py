"""python with_limits.py '{"module.NAME": 5}' ARGUMENTS: `dsindex ARGUMENTS`, where small data counts as big."""

import json
import pkgutil
import sys

from dsindex.cli.main import main

for target, value in json.loads(sys.argv.pop(1)).items():
    module, _, name = target.rpartition(".")
    assert hasattr(pkgutil.resolve_name(module), name), target
    setattr(sys.modules[module], name, value)
main()
