"""CUDA without a GPU: tensors that stay on the CPU, with real values, but obey CUDA's placement and autocast rules.

It catches a tensor left on the wrong device, what half precision does to a result, and work that a CUDA graph could
not record. Kernels, memory and NCCL are beyond it.
"""

from contextlib import contextmanager

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CUDA = torch.device("cuda", 0)
# From torch's lists of what CUDA's autocast lowers, and of what it raises.
LOWERED = {"conv2d", "conv3d", "linear", "matmul", "__matmul__", "einsum", "bmm", "mm", "tensordot"}
RAISED = {
    "exp",
    "log",
    "log10",
    "log1p",
    "pow",
    "__pow__",
    "softplus",
    "softmax",
    "cdist",
    "interpolate",
    "sum",
    "norm",
}
ACROSS_DEVICES = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "expand_as", "backward", "_parse_to"}
MAKES_ITS_OWN = {"new_tensor", "__deepcopy__"}
NEEDS_THE_CPU = {
    "__bool__",
    "__float__",
    "__int__",
    "item",
    "tolist",
    "cpu",
    "nonzero",
    "new_tensor",
    "tensor",
    "asarray",
}


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "pretends_cuda", False)


def names_gpu(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def needs_the_cpu(name, arguments, keywords):
    if name == "__getitem__" and any(isinstance(index, list) for index in np.index_exp[arguments[1]]):
        return True
    if name in ("rand", "randn", "randint", "randperm"):
        return not names_gpu(keywords.get("device"))
    return name in NEEDS_THE_CPU or any(tensor.ndim and not on_gpu(tensor) for tensor in tensors_in(arguments))


def marked(result):
    for tensor in tensors_in(result):
        tensor.untyped_storage().pretends_cuda = True
    return result


class PretendCuda(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.opened = []
        """The GPUs that were asked for by name."""
        self.largest_tensor = None
        """A convolution whose result has more values runs out of memory."""
        self.convolutions = 0
        self.recording = False

    def recorded(self, work):
        """Each replay does the work again, under the rules of a recording."""

        def replay():
            self.recording = True
            try:
                return work()
            finally:
                self.recording = False

        return replay

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords, name = keywords or {}, getattr(function, "__name__", "")
        if name == "__get__":
            return self._attribute(function, *arguments)
        if self.recording and needs_the_cpu(name, arguments, keywords):
            raise RuntimeError(f"{name}: cannot be part of a recording")
        if name in ACROSS_DEVICES:
            return function(*arguments, **keywords)
        places = [keywords.get("device"), *(arguments[1:] if name == "to" else ())]
        places = [CUDA if isinstance(p, torch.Tensor) and on_gpu(p) else p for p in places]
        if name == "cpu" or any(isinstance(place, str | torch.device) for place in places):
            return self._placed(function, arguments, keywords, next(filter(names_gpu, places), None))

        given = tensors_in((arguments, keywords))
        if not any(map(on_gpu, given)):
            return function(*arguments, **keywords)
        self._require_one_device(name, arguments, given)
        return marked(self._computed(function, name, arguments, keywords))

    def _attribute(self, function, tensor, *_):
        name, value = function.__self__.__name__, function(tensor)
        if not on_gpu(tensor):
            return value
        return {"device": CUDA, "is_cuda": True, "is_cpu": False}.get(name, marked(value) if name == "grad" else value)

    def _placed(self, function, arguments, keywords, gpu):
        self.opened += [str(gpu)] * (gpu is not None)
        arguments, keywords = tree_map(lambda value: "cpu" if names_gpu(value) else value, (arguments, keywords))
        result = function(*arguments, **keywords)
        if not isinstance(result, torch.Tensor) or on_gpu(result) == (gpu is not None):
            return result
        return marked(result.clone()) if gpu else result.clone()

    def _require_one_device(self, name, arguments, given):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in ("__getitem__", "__setitem__"):  # indices may be on the CPU
            if not on_gpu(arguments[0]) and any(on_gpu(index) and index.ndim for index in tensors_in(arguments[1])):
                raise RuntimeError("indices should be on the CPU or on the same device as the indexed tensor")
        elif name not in MAKES_ITS_OWN and any(tensor.ndim and not on_gpu(tensor) for tensor in given):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")

    def _computed(self, function, name, arguments, keywords):
        def converted(change):
            floats = lambda value: isinstance(value, torch.Tensor) and value.is_floating_point()  # noqa: E731
            return tree_map(lambda value: change(value) if floats(value) else value, (arguments, keywords))

        low = torch.get_autocast_dtype("cuda") if torch.is_autocast_enabled("cuda") else None
        if low and name in LOWERED:
            arguments, keywords = converted(lambda tensor: tensor.to(low).float())
        elif low and name in RAISED:
            arguments, keywords = converted(torch.Tensor.float)
        result = function(*arguments, **keywords)
        self.convolutions += name == "conv2d"
        if name == "conv2d" and self.largest_tensor and result.numel() > self.largest_tensor:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return result.to(low) if low and name in LOWERED else result


@contextmanager
def pretend_cuda(native_bfloat16=True):
    answers = {
        "is_available": True,
        "get_device_name": "a pretended GPU",
        "max_memory_allocated": 0,
        **dict.fromkeys(["set_device", "reset_peak_memory_stats", "empty_cache", "_lazy_init", "manual_seed_all"]),
        "is_current_stream_capturing": False,
    }
    with pytest.MonkeyPatch.context() as patch, PretendCuda() as mode:
        for name, answer in answers.items():
            patch.setattr(torch.cuda, name, lambda *given, answer=answer, **named: answer)
        patch.setattr(
            torch.cuda, "is_bf16_supported", lambda including_emulation=True: native_bfloat16 or including_emulation
        )
        patch.setattr(torch.accelerator, "is_available", lambda: False)  # or a DataLoader would pin real memory
        patch.setattr("lfrig.sr.training.replay.recorded", mode.recorded)
        yield mode
