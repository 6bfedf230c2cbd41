"""The user's own daemon, from the outside: when a command uses it, and how it is started and stopped.

`dsindex run` loads this before every launch, so it imports little.
"""
