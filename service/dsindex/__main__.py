"""The entry point. It loads no more than it must, since `run` stands before every launch of a trainer."""

import sys

from dsindex_client import hooks


def main() -> None:
    hooks.stand_down()
    arguments = sys.argv[1:]
    if arguments[:1] == ["run"] and "--" in arguments and "--help" not in arguments[: arguments.index("--")]:
        from dsindex_client.__main__ import main as launch

        launch(program="dsindex")
    else:
        from .cli.main import main as any_command

        any_command()


if __name__ == "__main__":
    main()
