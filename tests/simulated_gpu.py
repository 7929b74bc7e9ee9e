"""A device that computes on the CPU, and objects to what a GPU would refuse.

It goes by the name `mps`. A tensor is on it if its storage has been marked, and every torch call is watched.
"""

import threading
import traceback
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("mps")
MAY_MIX = {
    "to",
    "copy_",
    "__set__",
    "_has_compatible_shallow_copy_type",
    "new_tensor",
    "view_as",
    "expand_as",
}
INDEXING = {"__getitem__", "__setitem__"}


def on_device(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "simulated", False)


def tensors_in(values):
    return [x for x in tree_leaves(values) if isinstance(x, Tensor) and x.layout == torch.strided]


def destination(name, args, kwargs):
    """Whether a call sends its result to the device, or `None` if it does not say."""
    said = [kwargs.get("device"), *(args[1:2] if name == "to" else ()), "cpu" if name == "cpu" else None]
    for where in said:
        if isinstance(where, Tensor):
            return on_device(where)
        if isinstance(where, str | torch.device):
            return torch.device(where).type == DEVICE.type
    return None


class Watcher(TorchFunctionMode):
    def __init__(self, faults):
        super().__init__()
        self.faults = faults

    def object_to(self, what):
        ours = [frame for frame in traceback.extract_stack() if frame.filename != __file__]
        last = next(frame for frame in reversed(ours) if "/site-packages/torch" not in frame.filename)
        self.faults.add(f"{last.filename}:{last.lineno}: {what}")

    def check(self, name, given):
        placed = [on_device(x) for x in given]
        if name in ("numpy", "__array__") and placed[0]:
            self.object_to("numpy() of a tensor on the device")
        elif name in INDEXING and placed[0]:  # its indices may be anywhere
            return
        elif name not in MAY_MIX and any(placed) and any(x.ndim for x, on in zip(given, placed) if not on):
            self.object_to(f"{name} of tensors on two devices")

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name, given = kwargs or {}, func.__name__, tensors_in((args, kwargs))
        if name == "_parse_to":
            return func(*args, **kwargs)
        if name == "__get__" and func.__self__.__name__ in ("device", "is_cpu") and on_device(args[0]):
            return DEVICE if func.__self__.__name__ == "device" else False
        self.check(name, given)
        if (there := destination(name, args, kwargs)) is None:
            there = any(map(on_device, given))
        elif there:
            kwargs |= {"device": "cpu"} if "device" in kwargs else {}
            args = [torch.device("cpu") if isinstance(x, str | torch.device) else x for x in args]
        result = func(*args, **kwargs)
        moved = destination(name, args, kwargs) is not None
        if moved and isinstance(result, Tensor) and (there != on_device(result)) and not result.is_meta:
            result = (
                result.detach().clone().requires_grad_()
                if result.requires_grad and not given
                else result.clone()
            )
        for one in tensors_in(result) if there and name not in ("copy_", "__setitem__") else ():
            if moved or not any(one is x for x in given):
                one.untyped_storage().simulated = True
            if one.dtype == torch.float64:
                self.object_to("float64, which MPS does not have")
        return result


@contextmanager
def simulated_gpu():
    """Yield the set that collects the faults, of all threads."""
    faults, run = set(), threading.Thread.run

    def watched(thread):
        with Watcher(faults):
            run(thread)

    with patch.object(threading.Thread, "run", watched), Watcher(faults):
        yield faults
