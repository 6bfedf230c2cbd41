"""A file for each subject. Importing it registers its rules, and a file's problems are listed in that order."""

from . import files, images, videos, captions, caches  # isort: skip

__all__ = ["caches", "captions", "files", "images", "videos"]
