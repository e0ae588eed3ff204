"""Record an episode as a GIF."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from PIL import Image

from anypref.envs import faults
from anypref.envs.copies import LocalCopies
from anypref.envs.host import HostBatch
from anypref.envs.task import Task
from anypref.errors import AnyprefError
from anypref.evaluation.rollout import Act
from anypref.store.files import replacing

MAX_FRAMES = 300
MAX_SIDE, MIN_SIDE = 640, 160  # pixels


class Film:
    """A long episode keeps every second frame, then every fourth and so on, to bound memory."""

    def __init__(self, task: Task, path: str | Path) -> None:
        self.task, self.path = task, Path(path).expanduser()
        if self.path.suffix.lower() != ".gif":
            raise AnyprefError(f"The rendering is a GIF, so its name must end in .gif: got {path}.")
        self.frames: list[Image.Image] = []
        self.seen, self.stride = 0, 1

    def batch(self, limit: int) -> HostBatch:
        """One copy of the environment, in this process, where it can be filmed."""
        copies = LocalCopies(self.task.recipe._replace(make=self._make))
        task = self.task
        return HostBatch(copies, task.spec, 1, limit, "evaluation", task.order, task.signs or 1)

    def _make(self, **extra: Any) -> gymnasium.Env:
        try:
            self.env = self.task.make(render_mode="rgb_array", **extra)
        except AnyprefError as error:
            if not isinstance(error.__cause__, TypeError):
                raise
            self.env = self.task.make(**extra)  # it takes no render_mode, but may draw anyway
        return self.env

    def filming(self, act: Act) -> Act:
        """`act`, with a frame taken before each action."""

        def filmed(*args: Any) -> np.ndarray:
            self._watch()
            return act(*args)

        return filmed

    def _watch(self) -> None:
        if self.seen % self.stride == 0:
            self.frames.append(self._frame())
            if len(self.frames) >= MAX_FRAMES:
                self.frames, self.stride = self.frames[::2], 2 * self.stride
        self.seen += 1

    def save(self) -> dict[str, Any]:
        """Call it while the environment is still at the episode's end."""
        self._watch()
        if (self.seen - 1) % self.stride:
            self.frames.append(self._frame())
        rate = self.env.metadata.get("render_fps") or 4
        # Viewers slow down frames shorter than 20 ms. The last one stays, to mark the end.
        durations = [max(round(1000 / rate), 20)] * (len(self.frames) - 1) + [1000]
        with replacing(self.path) as partial:
            first, *rest = self.frames
            first.save(
                partial, "GIF", save_all=True, append_images=rest, duration=durations, loop=0
            )
        return {"path": str(self.path), "frames": len(self.frames), "steps_per_frame": self.stride}

    def _frame(self) -> Image.Image:
        try:
            drawn: Any = self.env.render()
        except NotImplementedError:
            drawn = None
        except Exception as error:
            raise faults.raised("The environment's render()", error) from error
        pixels = np.asarray(drawn.convert("RGB") if isinstance(drawn, Image.Image) else drawn)
        shaped = pixels.ndim >= 2 and pixels.size and pixels.shape[2:] in ((), (1,), (3,), (4,))
        if not shaped or pixels.dtype.kind not in "buif":
            got = f"shape {pixels.shape}" if pixels.ndim else "text" if drawn else "nothing"
            raise AnyprefError(
                f"{self.task.maker.name} cannot draw: render() gave {got}. It must return an image "
                "[height, width, 3], as must draw(state) in a JAX environment."
            )
        if pixels.dtype.kind in "bf" and pixels.max() <= 1:
            pixels = 255 * pixels
        pixels = np.atleast_3d(pixels.clip(0, 255).astype(np.uint8))[..., :3]
        image = Image.fromarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
        if self.frames:
            size = self.frames[0].size
        else:
            side = max(image.size)
            zoom = MAX_SIDE / side if side > MAX_SIDE else -(-MIN_SIDE // side)
            size = max(round(zoom * image.width), 1), max(round(zoom * image.height), 1)
        method = Image.Resampling.BOX if size[0] < image.width else Image.Resampling.NEAREST
        return image.resize(size, method).quantize(method=Image.Quantize.FASTOCTREE)
