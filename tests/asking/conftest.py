from trainers.fixtures import dsindex, folder, polled, served  # noqa: F401
