from trainers.fixtures import polled  # noqa: F401
