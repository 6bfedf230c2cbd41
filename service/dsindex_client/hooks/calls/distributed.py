"""`torch.distributed`: what a rank on another host wrote before a barrier is seen after it.

The calls that exchange Python objects serve as barriers too. Those for tensors are left, since compilers trace them.
"""

from collections.abc import Callable
from typing import Any

from ..layer import Layer
from .stand_in import wrap

_BARRIERS = ("barrier", "monitored_barrier", "broadcast_object_list", "all_gather_object", "gather_object")


def patch(module: Any, layer: Layer) -> None:
    def barrier(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        work = original(*args, **kwargs)
        layer.others_may_have_written()
        if work is not None:  # It has yet to be waited for, and we won't hear of that.
            layer.stand_down()
        return work

    for name in vars(module).keys() & _BARRIERS:
        wrap(module, name, barrier)
