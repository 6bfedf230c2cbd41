"""DINOv2: a split is as long as its entries file, not as long as ImageNet's.

`ImageNet.__len__` asserts the sizes of the real ImageNet, which no exported
file can change. This hook needs no daemon.
"""

from typing import Any

from ..calls.stand_in import require, wrap
from ..layer import Layer


def patch(module: Any, layer: Layer) -> None:
    require(module, "ImageNet._get_entries", "ImageNet.__len__")

    def length(_original: Any, dataset: Any) -> int:
        layer.run.say_once("summary DINOv2", "DINOv2's split lengths follow its entries files.")
        return len(dataset._get_entries())

    wrap(module.ImageNet, "__len__", length)
    layer.run.note_known_trainer(needs_answers=False)
