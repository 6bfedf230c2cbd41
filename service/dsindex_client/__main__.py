"""`python -m dsindex_client run -- COMMAND`: `dsindex run` for hosts that have only this folder."""

import argparse
import sys
from collections.abc import Callable
from typing import get_args

from . import drives
from .errors import DsindexError
from .launcher import Launch, add_roots, launch
from .paths import parse_map
from .records import Sync

SUMMARY = "Start an unmodified trainer, and answer its dataset set-up from the index."


def main(program: str = "python -m dsindex_client", prepare: Callable[[Launch], Launch] = add_roots) -> None:
    parser = argparse.ArgumentParser(prog=program)
    run = parser.add_subparsers(required=True, metavar="run").add_parser(
        "run", help=SUMMARY, description=SUMMARY, usage=f"{program} run [OPTIONS] -- COMMAND...", allow_abbrev=False
    )
    root = "A dataset folder that the command doesn't name. Repeatable."
    run.add_argument("--root", action="append", default=[], metavar="DIR", help=root)
    answer = f"Whether the index answers. auto leaves a fast local disk alone (or {drives.VARIABLE})."
    run.add_argument("--answer", choices=get_args(drives.Answer), help=answer)
    run.add_argument("--strict", action="store_true", help="Fail where the index can't answer.")
    run.add_argument("--verify", action="store_true", help="Ask the drive too, and report each difference.")
    run.add_argument("--sync", choices=get_args(Sync), default="exact", help="What to compare with the drive first.")
    run.add_argument("--url", help="The daemon's address (or DSINDEX_URL).")
    path_map = "A path prefix that the daemon sees elsewhere (or DSINDEX_MAP)."
    run.add_argument("--map", action="append", metavar="LOCAL=DAEMON", help=path_map)
    run.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="What you would type anyway.")
    args = parser.parse_args()
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command:
        run.error("give the trainer's command after --")
    try:
        maps = parse_map(args.map) if args.map else None
        launch(prepare(Launch(command, args.root, args.url, maps, args.sync, args.strict, args.verify, args.answer)))
    except DsindexError as error:
        sys.exit(f"dsindex: {error}")


if __name__ == "__main__":
    main()
