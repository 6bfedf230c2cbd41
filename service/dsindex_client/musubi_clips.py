"""How musubi-tuner cuts a video into clips, and what it calls their latents. Plans and the hooks both go by this."""

from functools import lru_cache
from typing import NamedTuple

MODES = ("head", "chunk", "slide", "uniform", "full")
TARGET_FPS = {"wan": 16.0, "hv": 24.0, "hv15": 24.0, "k5": 24.0, "fp": 30.0, "fk": 1.0}
FRAMEPACK = "fp"


class Clip(NamedTuple):
    first: int
    frames: int


class Extraction(NamedTuple):
    """The keys of a video dataset that decide its clips, with their defaults."""

    frame_extraction: str = "head"
    target_frames: tuple[int, ...] = (1,)
    frame_stride: int = 1
    frame_sample: int = 1
    max_frames: int = 129
    source_fps: float | None = None
    fp_latent_window_size: int = 9

    @property
    def lengths(self) -> list[int]:
        return sorted({_rounded(frames) for frames in self.target_frames})

    @property
    def mode(self) -> str:
        return "head" if (self.frame_extraction, self.frame_sample) == ("uniform", 1) else self.frame_extraction

    def kept(self, frames: int, architecture: str, stop_at: int | None = None) -> int:
        """How many of a file's frames are left at the model's rate. The file's own rate plays no part."""
        if self.source_fps is None:
            return frames
        return _thinned(frames, TARGET_FPS[architecture] / self.source_fps, stop_at)

    def clips(self, frames: int, architecture: str) -> list[Clip]:
        kept = self.kept(frames, architecture, max(self.lengths) if self.mode == "head" else None)
        if self.mode == "full":
            return [Clip(0, _rounded(min(kept, self.max_frames)))]
        fitting = (length for length in self.lengths if length <= kept)
        return [Clip(first, length) for length in fitting for first in self._starts(length, kept - length)]

    def latent_names(self, stem: str, clip: Clip, bucket: tuple[int, int], architecture: str) -> list[str]:
        """FramePack has one for each section, and so none for a clip that is shorter than one."""
        span = f"{stem}_{clip.first:05}-{clip.frames:03}"
        if architecture != FRAMEPACK:
            return [latent_name(span, bucket, architecture)]
        sections = (clip.frames - 1) // 4 // self.fp_latent_window_size
        return [latent_name(f"{span}-{section:04}", bucket, architecture) for section in range(sections)]

    def _starts(self, length: int, last: int) -> list[int]:
        if self.mode == "uniform":  # as NumPy's linspace, in its order of operations
            step = last / (self.frame_sample - 1)
            return sorted({*(int(point * step) for point in range(self.frame_sample - 1)), last})
        return list(range(0, last + 1, {"head": last + 1, "chunk": length, "slide": self.frame_stride}[self.mode]))


def latent_name(stem: str, size: tuple[int, int], architecture: str) -> str:
    return f"{stem}_{size[0]:04}x{size[1]:04}_{architecture}.safetensors"


def _rounded(frames: int) -> int:
    return (frames - 1) // 4 * 4 + 1


@lru_cache(maxsize=4096)
def _thinned(frames: int, step: float, stop_at: int | None) -> int:
    """The steps are added one by one, since their rounding errors decide."""
    position, slots = 0.0, set()
    for _ in range(frames):
        if stop_at is not None and position >= stop_at:
            break
        slots.add(int(position))
        position += step
    return len(slots)
