"""What would stop or spoil a run.

The rules are pure functions of a folder's facts. The daemon runs them over its rows (`indexed/`), and a command over
the folders that a trainer's file names.
"""
