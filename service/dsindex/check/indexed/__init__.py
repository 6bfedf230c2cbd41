"""The daemon's side of the check: the rules over its rows, their stored counts, and the report."""
