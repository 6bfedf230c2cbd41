"""Imported by the process that the tests fork from, so that no daemon or command has to make its routes or options."""

from dsindex.api import routers
from dsindex.cli.main import build_app

list(routers())
build_app()
