"""`python -m dsindex_client run -- COMMAND`: `dsindex run` for hosts that have only this folder."""

import argparse
import sys
from collections.abc import Callable
from typing import get_args

from .errors import DsindexError
from .launcher import Launch, add_roots, launch
from .paths import parse_map
from .records import Sync


def main(program: str = "python -m dsindex_client", prepare: Callable[[Launch], Launch] = add_roots) -> None:
    parser = argparse.ArgumentParser(prog=program)
    run = parser.add_subparsers(required=True, metavar="run").add_parser(
        "run", help="start a trainer whose dataset set-up is answered from the index", allow_abbrev=False
    )
    run.add_argument("--root", action="append", default=[], metavar="DIR", help="a dataset folder to serve")
    run.add_argument("--url", help="the daemon's address (DSINDEX_URL)")
    run.add_argument("--map", action="append", metavar="LOCAL=DAEMON", help="a path prefix (DSINDEX_MAP)")
    run.add_argument("--sync", choices=get_args(Sync), default="exact", help="what to check first")
    run.add_argument("--strict", action="store_true", help="fail where the index can't answer")
    run.add_argument("--verify", action="store_true", help="ask the drive too, and report each difference")
    run.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")
    args = parser.parse_args()
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command:
        run.error("give the trainer's command after --")
    try:
        path_map = parse_map(args.map) if args.map else None
        launch(prepare(Launch(command, args.root, args.url, path_map, args.sync, args.strict, args.verify)))
    except DsindexError as error:
        sys.exit(f"dsindex: {error}")


if __name__ == "__main__":
    main()
