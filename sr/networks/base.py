"""What every super-resolving network offers."""

from typing import Any, ClassVar, Literal

from torch import Tensor, nn
from torch.nn import functional as F

from lfrig.decode.support.progress import Progress, quiet
from lfrig.sr.ops.pixels import resize


class Network(nn.Module):
    """Called with `lr` (B, V, U, H, W) and `hr` (B, 1, sH, sW), it returns (B, V, U, sH, sW)."""

    name: str
    hybrid: bool
    """Whether it uses the HR image."""
    learnt: ClassVar[bool] = True
    """One that is not gets the views as they were captured, since it is the baseline."""
    free_views: ClassVar[bool] = False
    """Whether it takes each view's place (B, V, U, 2) as a third argument, so that they may leave the grid."""
    takes_restored: ClassVar[bool] = False
    """Whether it is given a pair's restored HR image and views, rather than those that were shot."""
    protocol: str = "hlfssr"
    """The paper whose way of scoring suits it."""
    label_free_recipes: ClassVar[tuple[str, ...]] = ("half-size",)
    """Those that can train it with no truth for the side views; the first is the default."""
    loss: ClassVar[Literal["log-mse", "l1-epi"]] = "log-mse"
    """Where there is truth."""
    removable_parts: ClassVar[tuple[str, ...]] = ()
    """The ablations that change the network itself."""
    bundled_shapes: ClassVar[dict[str, tuple[int, ...]]] = {}
    """The settings, of `scale` and `views`, that it is built for, with the values that have bundled weights."""
    subpixel_layers: ClassVar[tuple[str, ...]] = ()
    """Those that have an output for each of the scale x scale pixels within a view's pixel."""
    recordable: ClassVar[bool] = False
    """Whether it never needs the CPU on a patch, so that a CUDA graph can record its training step."""
    prefers_channels_last: ClassVar[bool] = True

    def __init__(self, **settings: Any) -> None:
        """The settings are stored with the weights, and rebuild the network."""
        super().__init__()
        self.settings = settings

    @property
    def views(self) -> int | None:
        """None if it takes any number."""
        return self.settings.get("views")

    @property
    def scales(self) -> tuple[int, ...]:
        return (self.settings["scale"],)

    @property
    def supervised_scales(self) -> tuple[int, ...]:
        """Training takes turns at these."""
        return self.scales

    def at_scale(self, scale: int) -> Network:
        """A copy to train on from at another scale. Each new pixel starts from the filters of those that it covers."""
        own_scale = self.scales[0]
        tensors = self.state_dict()
        for name, tensor in tensors.items():
            if name.rpartition(".")[0] in self.subpixel_layers:
                by_pixel = tensor.reshape(-1, own_scale, own_scale, tensor[0].numel()).movedim(-1, 1)
                resampled = F.adaptive_avg_pool2d(by_pixel, scale)
                tensors[name] = resampled.movedim(1, -1).reshape(-1, *tensor.shape[1:])
        network = type(self)(**self.settings | {"scale": scale})
        network.load_state_dict(tensors)
        return network

    def stored(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors of its weights file, and the description that rebuilds it."""
        tensors = {name: tensor.half() for name, tensor in self.state_dict().items()}
        return tensors, {"network": self.name, "settings": self.settings}

    def finished(self, result: Tensor, lr: Tensor, hr: Tensor | None) -> Tensor:
        """Its result, with any last step that is not learnt."""
        return result

    def whole(self, lr: Tensor, hr: Tensor | None, progress: Progress = quiet) -> Tensor:
        """The same as calling it, for a picture of any size, in bounded memory."""
        result: Tensor = self(lr, hr)
        return result


class Bicubic(Network):
    name = "bicubic"
    hybrid = learnt = False

    def __init__(self, scale: int = 2) -> None:
        super().__init__(scale=scale)

    def forward(self, lr: Tensor, hr: Tensor | None = None) -> Tensor:
        return resize(lr, self.scales[0])
