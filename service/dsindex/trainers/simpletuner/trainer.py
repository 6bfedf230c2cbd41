"""SimpleTuner, as the rest of dsindex sees it."""

from collections.abc import Sequence

from dsindex.model import Kind

from ..base import Config, DryRun, Folders, RunOptions, Trainer
from ..config_file import ConfigFile
from . import buckets, caches, command, config, dry_run, sources

# The images are all that Pillow opens.
_IMAGES = (
    "jpg jpeg png webp bmp gif tif tiff avif jfif jpe apng avifs blp bufr bw cur dcx dds dib emf eps fit fits flc fli "
    "ftc ftu gbr grib h5 hdf icb icns ico iim im j2c j2k jp2 jpc jpf jpx msp pbm pcd pcx pfm pgm pnm ppm ps psd pxr "
    "qoi ras rgb rgba sgi tga vda vst wmf xbm xpm"
)
_VIDEOS = "mp4 avi mov mkv webm flv wmv m4v mpeg mpg 3gp ogv"
_EXTENSIONS = {
    Kind.IMAGE: tuple(f".{each}" for each in _IMAGES.split()),
    Kind.VIDEO: tuple(f".{each}" for each in _VIDEOS.split()),
}


class SimpleTuner(Trainer):
    title = "SimpleTuner"
    policy = buckets.POLICY
    files = "its config.json, config.toml or config.env, or a list of data back ends"
    options = ("model", "batch_size", "resolution")
    needs_a_full_batch = has_a_latent_per_stem = True
    extensions = _EXTENSIONS
    own_folders = sources.SKIPPED_FOLDERS
    without_caption = "stops at one without, if its caption_strategy is textfile"
    cache_marks = (caches.MARK,)

    def lists(self, name: str, kind: Kind) -> bool:
        return name.lower().endswith(self.extensions.get(kind, ()))

    def recognises(self, file: ConfigFile) -> bool:
        return command.is_a_list(file) or command.main_options(file) is not None

    def named_folders(self, file: ConfigFile) -> list[str]:
        return command.folders_of(file)

    def read(self, file: ConfigFile, options: RunOptions, folders: Folders) -> Config:
        return config.read(file, options)

    def dry_run(self, runs: Sequence[DryRun]) -> None:
        dry_run.dry_run(runs)


TRAINER = SimpleTuner()
