"""The remedies that name `dsindex clean`. It takes a cache only by one of these, so it does just what `check` says."""

# The files prove that the cache is bad.
CACHE_AGAIN = "Run `dsindex clean`, and then the caching step."
REMOVE = "Run `dsindex clean`, or bring its source back."
PROVED = (CACHE_AGAIN, REMOVE)

# The cache is of no use only if these are the user's only settings, and our model of the trainer is right.
CACHE_AGAIN_IF_UNUSED = "Unless another dataset file needs it, run `dsindex clean --unused`, and then the caching step."
REMOVE_IF_UNUSED = "Unless another dataset needs it, run `dsindex clean --unused`."
UNUSED = (CACHE_AGAIN_IF_UNUSED, REMOVE_IF_UNUSED)
