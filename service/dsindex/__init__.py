"""The dsindex daemon and commands. Every module here is internal: programs use `dsindex_client`."""

__version__ = "0.2.0"
