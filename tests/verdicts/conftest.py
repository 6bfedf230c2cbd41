from trainers.fixtures import folder, polled, served  # noqa: F401
