"""A generated dataset with its dataset file, as plain data, and the twists that all trainers' cases can take."""

import io
import json
import os
import random
import zlib
from functools import cache

import numpy as np
import toml
from PIL import Image

from support.files import write, write_npz, write_safetensors
from support.videos import video_bytes

ROOT = "<root>"  # In a text, it stands for the case's folder.
SIZES = [(128, 128), (128, 128), (160, 96), (96, 160), (200, 150), (256, 256), (130, 129), (320, 100), (70, 90)]
ODD_VALUES = [True, False, 0, 1, 2, -1, 64, 0.5, 1.0, "x", "", "2", [64, 64], [128], [1.0, 2.0], []]


class Case:
    """`files` maps a path to the name of a function below and its arguments. `sources` holds the images and videos."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.files, self.sources, self.twists = {}, [], []
        self.config = {"general": {}, "datasets": []}
        self.config_name, self.encoding = "data.toml", "utf-8"
        self.model, self.is_deep, self.has_fixed_steps = None, False, True
        self.arguments, self.options = [], []  # for the trainer, and for dsindex

    def chance(self, share):
        return self.random.random() < share

    def pick(self, *choices):
        return choices[int(self.random.random() * len(choices))]

    def twist(self, twists):
        for _ in range(self.pick(0, 1, 1, 1, 1, 2, 2, 3)):
            twist = self.pick(*twists)
            self.twists.append(twist.__name__)
            twist(self)

    def text(self, path, text, encoding="utf-8"):
        self.files[path] = "text", text, encoding

    def image(self, path, size, mode="RGB", format=None):
        self.files[path] = "image", *size, mode, format or Image.registered_extensions()[splitext(path)[1].lower()]

    def fill(self, folder, videos=False):
        """With a few captioned images and, if it is to have `videos`, some of those."""
        sizes = self.pick(SIZES, SIZES[:3], SIZES[:1])
        for stem in "abcdefg"[: self.pick(1, 2, 3, 4, 5, 7)]:
            if videos and self.chance(0.6):
                shape = (
                    *self.pick((64, 48), (64, 64), (48, 80)),
                    self.pick(1, 2, 6, 9, 14, 20, 30),
                    self.pick(16, 24, 30),
                )
                self.files[path := f"{folder}/{stem}.mp4"] = "video", *shape
            else:
                self.image(path := f"{folder}/{stem}{self.pick('.png', '.png', '.jpg', '.webp')}", self.pick(*sizes))
            self.text(f"{folder}/{stem}.txt", "a cat")
            self.sources.append(path)

    def some_source(self):
        return self.pick(*self.sources)

    def size_of(self, path):
        return self.files[path][1:3] if self.files.get(path, [None])[0] in ("image", "video") else None

    def remove(self, beginning):
        self.files = {path: file for path, file in self.files.items() if not path.startswith(beginning)}

    def write_config(self):
        dump = json.dumps if self.config_name.endswith(".json") else toml.dumps
        self.text(self.config_name, dump(self.config), self.encoding)

    @property
    def digest(self):
        return f"{zlib.crc32(repr((self.files, self.model, self.arguments)).encode()) % 16**4:04x}"

    def write(self, folder):
        for path, (maker, *arguments) in self.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            _MAKERS[maker](folder / path, *([folder] if maker == "text" else []), *arguments)


def splitext(path):
    return os.path.splitext(path)


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@cache
def _image_bytes(width, height, mode, format):
    buffer, is_turned = io.BytesIO(), mode == "turned"
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB" if is_turned else mode, (width, height)).save(buffer, format, **{"exif": exif} if is_turned else {})
    return buffer.getvalue()


def _array(values_or_shape):
    return np.array(values_or_shape) if isinstance(values_or_shape, list) else np.ones(values_or_shape, np.float32)


_MAKERS = {
    "text": lambda path, root, text, encoding: write(path, text.replace(ROOT, root.as_posix()).encode(encoding)),
    "image": lambda path, *details: write(path, _image_bytes(*details)),
    "cut": lambda path, format: write(path, _image_bytes(256, 256, "RGB", format)[:-150]),
    "video": lambda path, width, height, frames, fps=25: write(
        path, video_bytes(path.suffix[1:].lower(), frames, width, height, fps)
    ),
    "animation": lambda path: Image.new("RGB", (99, 99)).save(
        path, save_all=True, append_images=[Image.new("RGB", (99, 99), "red")]
    ),
    "npz": lambda path, arrays: write_npz(path, **{key: _array(each) for key, each in arrays.items()}),
    "tensors": lambda path, shapes, metadata=(): write_safetensors(path, shapes, **dict(metadata)),
    "link": lambda path, target: path.symlink_to(target),
    "folder": lambda path: path.mkdir(exist_ok=True),
}


def broken_source(case):
    case.files[case.some_source()] = case.pick(
        ("text", "", "ascii"), ("text", "<html>Not found</html>", "ascii"), ("link", "nowhere"), ("folder",)
    )


def odd_picture(case):
    if (path := case.some_source()).endswith(".mp4"):
        return
    size = case.size_of(path) or (128, 128)
    modes = [("RGBA", "PNG"), ("RGBA", "WEBP"), ("L", "JPEG"), ("P", "PNG"), ("I;16", "PNG"), ("turned", "JPEG")]
    case.image(path, size, *case.pick(*modes, ("RGB", "GIF"), ("CMYK", "JPEG"), ("RGB", "TIFF")))


def odd_size(case):
    if not (path := case.some_source()).endswith(".mp4"):
        size = case.pick((1, 1), (7, 300), (600, 12), (20, 20), (63, 64), (900, 700), (40, 128), (14000, 14000))
        case.image(path, size, *(("1", "PNG") if size[0] > 1000 else ()))


def cut_short(case):
    if not (path := case.some_source()).endswith(".mp4"):
        case.files[path], case.is_deep = ("cut", case.pick("PNG", "JPEG")), True


def odd_caption(case):
    path = splitext(case.some_source())[0] + ".txt"
    texts = [("", "ascii"), ("\n", "ascii"), (" \nsecond", "ascii"), ("one\r\ntwo", "ascii"), ("a cat", "utf-8-sig")]
    case.text(path, *case.pick(*texts, ("a cat", "utf-16"), ("café", "cp1252"), ("猫", "shift_jis"), ("猫", "utf-8")))


def no_caption(case):
    path = splitext(case.some_source())[0] + ".txt"
    case.files.pop(path, None)
    if case.chance(0.4):
        case.files[path] = case.pick(("folder",), ("link", "nowhere"))


def odd_name(case):
    folder = os.path.dirname(source := case.some_source())
    twin = os.path.basename(splitext(source)[0])
    names = "UP.PNG", "mixed.Png", ".hidden.png", "猫 [1].png", "a.b.png", "x.gif", "sub/deep.png", "p_1_2_3_4.png"
    path = f"{folder}/" + case.pick(*names, f"{twin}.bmp", f"{twin}0.png", f"{twin}_1.png", f"{twin}-1.png")
    case.image(path, case.pick(*SIZES))
    case.text(splitext(path)[0] + ".txt", "one more")


def emptied_folder(case):
    folder = os.path.dirname(case.some_source())
    case.remove(f"{folder}/")
    if case.chance(0.5):
        case.image(f"{folder}/inner/a.png", (128, 128))


def odd_dataset_file(case):
    names = ("data.json", "utf-8"), ("data.txt", "utf-8"), ("data.TOML", "utf-8")
    case.config_name, case.encoding = case.pick(*names, ("data.toml", "utf-8-sig"), ("data.toml", "utf-16"))


def odd_list(case):
    if lists := [path for path, file in case.files.items() if path.endswith((".json", ".jsonl")) and file[0] == "text"]:
        text = case.files[path := case.pick(*lists)][1]
        edited = text + "\n", text[:-3], "", "[]", text.replace("\n", "\r\n"), text.replace('"caption"', '"text"', 1)
        case.text(path, *case.pick(*((each,) for each in edited), (text, "utf-8-sig"), (text, "utf-16")))


def small_odd_size(case):
    if not (path := case.some_source()).endswith(".mp4"):
        case.image(path, case.pick((1, 1), (7, 300), (600, 12), (20, 20), (63, 64), (900, 700), (40, 128)))


def stray_file(case):
    folder, stem = os.path.split(splitext(case.some_source())[0])
    name = case.pick(
        "._a.png", "Thumbs.db", f"{stem}.caption", "notes.md", "clip.mp4", "w.webp", ".git/x.png", "t.tiff"
    )
    if name.startswith((".git", "t.")):
        case.image(f"{folder}/{name}", (128, 128))
    else:
        makers = {"clip.mp4": ("video", 64, 64, 12, 24), "w.webp": ("animation",)}
        case.files[f"{folder}/{name}"] = makers.get(name, ("text", "no picture", "ascii"))
    if name[0] != "." and case.chance(0.8):
        case.text(f"{folder}/{splitext(name)[0]}.txt", "one more")


def companion_of(case, source, path):
    """A mask or a control, which is mostly as it should be."""
    size = case.size_of(source) or (128, 128)
    if case.chance(0.93):
        case.image(path, size if case.chance(0.93) else case.pick(*SIZES), case.pick("RGB", "L"))
    elif case.chance(0.5):
        case.text(path, "no picture")


SOURCE_TWISTS = [
    broken_source, odd_picture, small_odd_size, cut_short, odd_caption, no_caption, odd_name, emptied_folder,
    stray_file,
]  # fmt: skip
FILE_TWISTS = [
    broken_source, odd_picture, odd_size, cut_short, odd_caption, no_caption, odd_name, emptied_folder,
    odd_dataset_file, odd_list,
]  # fmt: skip
