"""The daemon's only access to dataset drives.

event, poll, start-up, query -> a goal -> reconcile (probe, list, stat, read) -> folder tree -> store
"""
