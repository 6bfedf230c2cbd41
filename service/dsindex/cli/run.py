"""dsindex run, in the list of commands. Its arguments go straight to the client's parser, which starts sooner."""

from dsindex.own.launch import prepare
from dsindex_client.__main__ import SUMMARY, main

CONTEXT_SETTINGS = {"ignore_unknown_options": True, "allow_extra_args": True}


def run() -> None:
    main("dsindex", prepare)


run.__doc__ = SUMMARY
