"""A file for each subject. Importing it registers its rules."""

from . import caches, captions, folders, images

__all__ = ["caches", "captions", "folders", "images"]
