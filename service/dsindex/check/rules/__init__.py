"""A file for each subject. Importing it registers its rules, and a file's problems are listed in that order."""

from . import images, videos, captions, caches, folders, classes, buckets  # isort: skip

__all__ = ["buckets", "caches", "captions", "classes", "folders", "images", "videos"]
