"""LPIPS 0.1 (Zhang et al. 2018), with the channel weights that its authors ship in their `lpips` package.

That package is never imported: it needs a torchvision that was built for this very torch.
"""

import os
from importlib.metadata import PackageNotFoundError, distribution
from typing import NamedTuple

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from lfrig.decode.errors import RigError

ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"
VGG_MODEL = "timm/vgg16.tv_in1k"
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
LEAST_SIDE_PX = 32  # both networks pool a smaller picture away
INSTALL = "Install it with pip install 'lfrig[lpips]'."


class Trunk(NamedTuple):
    title: str
    stages: tuple[tuple[int, ...], ...]
    """The numbers of each stage's convolutions in torchvision's `features`. Each stage's output is compared."""
    pooled: tuple[int, ...]
    """The stages that start by pooling."""
    pool_px: int
    first_stride: int
    first_padding: int


TRUNKS = {
    "alex": Trunk("AlexNet", ((0,), (3,), (6,), (8,), (10,)), (1, 2), 3, 4, 2),
    "vgg": Trunk("VGG", ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)), (1, 2, 3, 4), 2, 1, 1),
}


def default_trunk() -> str:
    return os.environ.get("LFRIG_LPIPS") or ("alex" if _is_installed() else "none")


def _is_installed() -> bool:
    try:
        distribution("lpips")
    except PackageNotFoundError:
        return False
    return True


class Lpips:
    def __init__(self, name: str, device: torch.device) -> None:
        """The trunk's weights are downloaded on first use, and then cached."""
        if name not in TRUNKS:
            raise RigError(f"LPIPS has no network called {name}. Choose {', '.join(TRUNKS)} or none.")
        if not _is_installed():
            raise RigError(f"LPIPS is an optional extra. {INSTALL}")
        self.trunk = TRUNKS[name]
        self.device = device
        file = str(distribution("lpips").locate_file(f"lpips/weights/v0.1/{name}.pth"))
        # It is in the format from before torch 1.6, which only a full unpickling reads. It is part of an installed
        # package, so it is as trusted as that package's code.
        self.channel_weights = torch.load(file, device, weights_only=False)
        self.layers = {key: x.to(device) for key, x in _trunk_weights(name).items() if key.startswith("features.")}

    @torch.inference_mode()
    def features(self, luma: Tensor) -> list[Tensor]:
        """Of one picture (H, W), taken as grey. Each pixel's have unit length."""
        if min(luma.shape) < LEAST_SIDE_PX:
            raise RigError(f"LPIPS needs views of {LEAST_SIDE_PX} pixels or more. Use --lpips none.")
        grey = luma.to(self.device)[None, None]
        x = (grey - grey.new_tensor(IMAGENET_MEAN)[:, None, None]) / grey.new_tensor(IMAGENET_DEVIATION)[:, None, None]
        x = x.contiguous(memory_format=torch.channels_last)
        found = []
        for stage, layers in enumerate(self.trunk.stages):
            if stage in self.trunk.pooled:
                x = F.max_pool2d(x, self.trunk.pool_px, stride=2)
            for layer in layers:
                x = self._convolved(x, layer).relu_()
            found.append(F.normalize(x, dim=1, eps=1e-10))
        return found

    @torch.inference_mode()
    def distance(self, a: list[Tensor], b: list[Tensor]) -> float:
        """Between two pictures' features."""
        terms = [
            F.conv2d((x - y).square(), self.channel_weights[f"lin{stage}.model.1.weight"]).mean()
            for stage, (x, y) in enumerate(zip(a, b, strict=True))
        ]
        return float(torch.stack(terms).sum())

    def _convolved(self, x: Tensor, layer: int) -> Tensor:
        weight, bias = (self.layers[f"features.{layer}.{part}"] for part in ("weight", "bias"))
        if layer == 0:
            return F.conv2d(x, weight, bias, self.trunk.first_stride, self.trunk.first_padding)
        return F.conv2d(x, weight, bias, padding="same")


def _trunk_weights(name: str) -> dict[str, Tensor]:
    try:
        if name == "alex":
            return torch.hub.load_state_dict_from_url(ALEXNET_URL, map_location="cpu", weights_only=True)
        from huggingface_hub import hf_hub_download

        return dict(load_file(hf_hub_download(VGG_MODEL, "model.safetensors")))
    except ImportError as error:
        raise RigError(f"LPIPS with VGG needs huggingface-hub. {INSTALL}") from error
    except OSError as error:
        raise RigError(
            f"the weights of {TRUNKS[name].title} for LPIPS could not be downloaded ({error}). "
            "Connect to the internet once, or choose another --lpips."
        ) from error
