"""A ray caster for the ideal views of a scene."""

from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.decode.support.arrays import Array
from lfrig.decode.support.kernels import in_bands, inlined, kernel
from lfrig.sr.scenes.shapes import Scene

TILE = 16
FAR = 1e9


@dataclass(frozen=True)
class Lens:
    """Views are pinholes in the pupil plane z = 0 that all frame the same window of the focal plane."""

    width: int
    height: int
    pixel_mm: float
    """One view pixel in the focal plane."""
    focus_mm: float
    step_mm: float
    """One view step in the pupil."""

    def disparity(self, depth_mm: Array) -> Array:
        """View pixels per view step, positive when nearer than the focal plane."""
        return self.step_mm / self.pixel_mm * (self.focus_mm / depth_mm - 1)

    def project(self, points_mm: Array, steps: Array) -> Array:
        """(..., 2) view pixels of points (..., 3), seen from view steps (..., 2)."""
        pupil = steps * self.step_mm
        window = pupil + (points_mm[..., :2] - pupil) * self.focus_mm / points_mm[..., 2:]
        return np.asarray(window / self.pixel_mm + (np.array([self.width, self.height]) - 1) / 2)


def disc_points(count: int) -> Array:
    """(count, 2) that fill the unit disc evenly, in opposite pairs so that their mean is its centre."""
    n = np.arange(count // 2) + 0.5
    half = np.sqrt(n / len(n))[:, None] * np.c_[np.cos(n * 2.4), np.sin(n * 2.4)]  # the golden angle
    return np.vstack([half, -half])


class Renderer:
    """Renders one scene with `scale` rays across each view pixel."""

    def __init__(self, scene: Scene, lens: Lens, scale: int) -> None:
        self.scene, self.lens, self.scale = scene, lens, scale
        shapes = scene.shapes
        self._corners = np.array([shape.corners() for shape in shapes]).reshape(-1, 8, 3)
        unit_from_world = [np.c_[s.world_from_shape.T, -s.world_from_shape.T @ s.centre_mm] for s in shapes]
        halves = np.array([shape.size_mm / 2 for shape in shapes]).reshape(-1, 3, 1)
        self._shapes = (np.array([int(s.form) for s in shapes], int), np.reshape(unit_from_world, (-1, 3, 4)) / halves)

        # Textures are reduced to the spacing of the rays, so that they do not alias.
        textures = []
        for shape in shapes:
            ray_mm = lens.pixel_mm / scale * shape.centre_mm[2] / lens.focus_mm
            x, y, z = shape.size_mm / ray_mm * 1.2
            for texture, rays in zip(
                shape.textures, [(z, y), (x, z), (x * (np.pi if shape.form else 1), y)], strict=True
            ):
                size = np.clip(rays, 2, np.maximum(texture.shape[1::-1], 2)).astype(int)
                textures.append(cv2.resize(texture.astype(np.float32), tuple(size), interpolation=cv2.INTER_AREA))
        starts = np.cumsum([0, *(texture.size // 3 for texture in textures)])[:-1]
        places = [(start, *texture.shape[:2]) for start, texture in zip(starts, textures, strict=True)]
        texels = np.concatenate([np.empty((0, 3), np.float32), *(t.reshape(-1, 3) for t in textures)])
        self._atlas = (texels, np.array(places, int).reshape(-1, 3, 3))

    def render(self, steps: Array) -> tuple[Array, Array]:
        """Radiance (sH, sW, 3), averaged over the views at `steps` (N, 2), and the last one's depth in mm.

        With `steps` (T, T, N, 2), each ray of a tile of T x T averages its own views.
        """
        lens, scale = self.lens, self.scale
        image = np.zeros((lens.height * scale, lens.width * scale, 3), np.float32)
        depth = np.empty(image.shape[:2], np.float32)
        steps = np.array(steps, float, ndmin=4)
        seen = (lens.project(self._corners[:, :, None], steps.reshape(-1, 2)) + 0.5) * scale
        bounds = np.c_[seen.min((1, 2)) - 1, seen.max((1, 2)) + 1]
        camera = (lens.pixel_mm / scale, float(lens.focus_mm), steps * lens.step_mm)
        light = (float(self.scene.background), np.array(self.scene.lamp, float))
        in_bands(_cast, len(image), TILE, camera, self._shapes, bounds, self._atlas, light, image, depth)
        return image / np.float32(steps.shape[2]), depth


@inlined
def _hit(form: int, ox: float, oy: float, oz: float, dx: float, dy: float, dz: float) -> tuple[float, int]:
    """Where a ray enters the unit box, ball or can, and by which face: 0, 1, 2 for flat ones, 3 for curved."""
    enter = -FAR
    leave = FAR
    face = 3
    if form != 0:
        tall = 1.0 if form == 1 else 0.0
        a, b = dx * dx + dz * dz + tall * dy * dy, ox * dx + oz * dz + tall * oy * dy
        root = b * b - a * (ox * ox + oz * oz + tall * oy * oy - 1)
        if root <= 0:
            return FAR, 0
        enter, leave = (-b - np.sqrt(root)) / a, (-b + np.sqrt(root)) / a
    for axis in range(3):
        if form == 0 or (form == 2 and axis == 1):
            origin, direction = (ox, dx) if axis == 0 else (oy, dy) if axis == 1 else (oz, dz)
            inverse = 1 / (direction + 1e-15)
            near = -origin * inverse - abs(inverse)
            leave = min(leave, near + 2 * abs(inverse))
            if near > enter:
                enter, face = near, axis
    return (enter if 0 < enter < leave else FAR), face


@kernel
def _cast(
    start: int,
    stop: int,
    camera: tuple[float, float, Array],
    shapes: tuple[Array, Array],
    bounds: Array,
    atlas: tuple[Array, Array],
    light: tuple[float, Array],
    image: Array,
    depth: Array,
) -> None:
    ray_mm, focus_mm, pupils = camera
    forms, m = shapes
    texels, places = atlas
    background, lamp = light
    height, width = depth.shape
    ambient = 1 - np.sqrt((lamp**2).sum())
    for left in range(0, width, TILE):
        near = (bounds[:, 0] < left + TILE) & (bounds[:, 2] > left) & (bounds[:, 1] < stop) & (bounds[:, 3] > start)
        candidates = np.nonzero(near)[0]
        for row in range(start, stop):
            for column in range(left, min(left + TILE, width)):
                tile_row, tile_column = row % len(pupils), column % len(pupils)
                for n in range(pupils.shape[2]):
                    px, py = pupils[tile_row, tile_column, n, 0], pupils[tile_row, tile_column, n, 1]
                    rx = ((column + 0.5 - width / 2) * ray_mm - px) / focus_mm
                    ry = ((row + 0.5 - height / 2) * ray_mm - py) / focus_mm
                    nearest = FAR
                    shape = -1
                    face = 0
                    x = 0.0
                    y = 0.0
                    z = 0.0
                    for k in range(len(candidates)):
                        s = candidates[k]
                        ox = m[s, 0, 0] * px + m[s, 0, 1] * py + m[s, 0, 3]
                        oy = m[s, 1, 0] * px + m[s, 1, 1] * py + m[s, 1, 3]
                        oz = m[s, 2, 0] * px + m[s, 2, 1] * py + m[s, 2, 3]
                        dx = m[s, 0, 0] * rx + m[s, 0, 1] * ry + m[s, 0, 2]
                        dy = m[s, 1, 0] * rx + m[s, 1, 1] * ry + m[s, 1, 2]
                        dz = m[s, 2, 0] * rx + m[s, 2, 1] * ry + m[s, 2, 2]
                        t, side = _hit(forms[s], ox, oy, oz, dx, dy, dz)
                        if t < nearest:
                            nearest = t
                            shape = s
                            face = side
                            x = ox + t * dx
                            y = oy + t * dy
                            z = oz + t * dz
                    depth[row, column] = nearest
                    if shape < 0:
                        for c in range(3):
                            image[row, column, c] += background
                        continue

                    # The normal in the unit shape, and the place in the face's texture, both in [-1, 1].
                    if face == 0:
                        nx = x
                        ny = 0.0
                        nz = 0.0
                        u = z * x
                        v = y
                    elif face == 1:
                        nx = 0.0
                        ny = y
                        nz = 0.0
                        u = x
                        v = -z
                    elif face == 2:
                        nx = 0.0
                        ny = 0.0
                        nz = z
                        u = -x * z
                        v = y
                    else:
                        nx = x
                        ny = y * (forms[shape] == 1)
                        nz = z
                        u = np.arctan2(x, -z) / np.pi
                        v = y
                    facing = length = 0.0
                    for axis in range(3):
                        normal = m[shape, 0, axis] * nx + m[shape, 1, axis] * ny + m[shape, 2, axis] * nz
                        facing += normal * lamp[axis]
                        length += normal * normal
                    shade = ambient + max(facing / np.sqrt(length), 0.0)

                    face = min(face, 2)
                    first, rows, columns = (places[shape, face, 0], places[shape, face, 1], places[shape, face, 2])
                    tx = min(max((u + 1) / 2 * columns - 0.5, 0.0), columns - 1.001)
                    ty = min(max((v + 1) / 2 * rows - 0.5, 0.0), rows - 1.001)
                    at = first + int(ty) * columns + int(tx)
                    fx = tx - int(tx)
                    fy = ty - int(ty)
                    for c in range(3):
                        upper = texels[at, c] * (1 - fx) + texels[at + 1, c] * fx
                        lower = texels[at + columns, c] * (1 - fx) + texels[at + columns + 1, c] * fx
                        image[row, column, c] += shade * (upper * (1 - fy) + lower * fy)
