"""The folders that a command line of sd-scripts names."""

from collections.abc import Sequence

from ..kohya.parsing import files_in_command, folders_in_command

FOLDER_KEYS = ("image_dir", "conditioning_data_dir")
FOLDER_FLAGS = ("train_data_dir", "reg_data_dir", "conditioning_data_dir")


def folders_in(command: Sequence[str]) -> list[str]:
    return folders_in_command(command, FOLDER_KEYS, FOLDER_FLAGS)


files_in = files_in_command
