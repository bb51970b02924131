"""Which views are scored. One protocol holds for every method in a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from lfrig.decode.errors import RigError
from lfrig.sr.models import Model

PAPERS_VIEWS = {"hlfssr": 3, "mpvr": 5}


@dataclass(frozen=True)
class Protocol:
    name: str
    scale: int
    views: int
    """The central views x views are scored."""
    views_read: int
    """More than that, if a model needs more to be given."""

    @classmethod
    def of(cls, models: Sequence[Model], name: str | None, views: int | None, scale: int | None) -> Protocol:
        """What is not given follows from the models. MPVR's protocol is used only where it suits them all."""
        learnt = [model.network for model in models if model.network.learnt]
        if name is None:
            all_mpvr = bool(learnt) and all(network.protocol == "mpvr" for network in learnt)
            single_image = views == PAPERS_VIEWS["mpvr"] and not any(network.hybrid for network in learnt)
            name = "mpvr" if all_mpvr or single_image else "hlfssr"
            views = views or min((n.views for n in learnt if n.views and n.protocol == name), default=None)
        views = views or PAPERS_VIEWS[name]
        if views < 3 or views % 2 == 0:
            raise RigError("scoring needs a centre view and side views. Use an odd --views of 3 or more.")

        for network in learnt:
            if network.views and network.views < views:
                raise RigError(
                    f"this {network.name} makes {network.views}x{network.views} views, so it cannot be scored on "
                    f"{views}x{views}. Use --views {network.views}."
                )
        scales = {model.scale for model in models} | ({scale} if scale else set())
        if len(scales) > 1:
            raise RigError("these models are for different scales. Give --scale, or score them one by one.")
        views_read = max([views, *(network.views or 0 for network in learnt)])
        return cls(name, scales.pop() if scales else 2, views, views_read)


def central(grid: Tensor, views: int) -> Tensor:
    """The middle views x views of (V, U, ...)."""
    first = (len(grid) - views) // 2
    return grid[first : first + views, first : first + views]
