"""The most that a command reads of one file. docs/reference.md states each."""

CONFIG_BYTES = 2 << 20
CAPTION_BYTES = 1 << 20
LIST_BYTES, LIST_LINE_CHARACTERS = 512 << 20, 1 << 20
IMAGE_BYTES = 256 << 20  # that is packed or decoded
NPZ_BYTES = 4 << 30  # unpacked, for its checksums
TRASH_RECORD_BYTES = 64 << 20
PATH_LIST_BYTES = 128 << 20
