"""The folders that a command line of musubi-tuner names."""

from collections.abc import Sequence

from ..kohya.parsing import files_in_command, folders_in_command

FOLDER_KEYS = ("image_directory", "video_directory", "cache_directory", "control_directory")


def folders_in(command: Sequence[str]) -> list[str]:
    return folders_in_command(command, FOLDER_KEYS)


files_in = files_in_command
