"""A name or bytes in, facts out. Nothing here opens a path."""
