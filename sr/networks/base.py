"""What every super-resolving network offers."""

from typing import Any, ClassVar

from torch import Tensor, nn

from lfrig.decode.progress import Progress, quiet
from lfrig.sr.pixels import resize


class Network(nn.Module):
    """Called with `lr` (B, V, U, H, W) and `hr` (B, 1, sH, sW), it returns (B, V, U, sH, sW)."""

    name: ClassVar[str]
    hybrid: ClassVar[bool]
    """Whether it uses the HR image."""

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

    def whole(self, lr: Tensor, hr: Tensor | None, progress: Progress = quiet) -> Tensor:
        """The same as calling it, for a picture of any size, in bounded memory."""
        result: Tensor = self(lr, hr)
        return result


class Bicubic(Network):
    name, hybrid = "bicubic", False

    def __init__(self, scale: int = 2) -> None:
        super().__init__(scale=scale)

    def forward(self, lr: Tensor, hr: Tensor | None = None) -> Tensor:
        return resize(lr, self.scales[0])
