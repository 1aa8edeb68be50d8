"""Reading a picture, and measuring it with no matrix stored."""

import math
import warnings
from pathlib import Path

import numpy as np
from scipy import fft
from scipy.sparse.linalg import LinearOperator

from netemu import InputError

MOST_PIXELS = 2048 * 2048
SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".pgm", ".ppm")

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM")


def read_picture(path: Path) -> tuple[np.ndarray, list[str]]:
    """A picture's brightness, with notes on what was converted."""
    from PIL import Image, ImageOps

    try:
        with (
            warnings.catch_warnings(action="ignore"),  # of its size, and of damaged metadata
            Image.open(path, formats=_FORMATS) as opened,
        ):
            check_pixels(path, opened.height, opened.width)
            notes = ["Only its first frame is used."] * (getattr(opened, "n_frames", 1) > 1)
            picture = ImageOps.exif_transpose(opened)
            if picture.has_transparency_data and not picture.mode.startswith(("I", "F")):
                picture = picture.convert("RGBA")
                if picture.getchannel("A").getextrema() != (255, 255):
                    notes.append("Its transparent parts are taken as white.")
                picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
            if Image.getmodebase(opened.mode) != "L":
                notes.append("Its colours are turned into brightness.")
            if Image.getmodebase(picture.mode) != "L" or len(picture.getbands()) > 1:
                picture = picture.convert("RGB").convert("F")
            pixels = np.asarray(picture, float)
    except InputError:
        raise
    except Image.DecompressionBombError:  # Pillow's own, far higher limit comes before the size
        raise _too_large(path, "its") from None
    except Exception as error:  # Pillow raises many kinds on a damaged file
        raise InputError(f"{path}: cannot read the picture: {error}") from None
    if not np.isfinite(pixels).all():
        raise InputError(f"{path}: the picture has pixels that are not finite")
    return pixels, notes


def check_pixels(path: Path, height: int, width: int) -> None:
    if height * width > MOST_PIXELS:
        raise _too_large(path, f"{height} × {width}")


def _too_large(path: Path, size: str) -> InputError:
    return InputError(
        f"{path}: {size} pixels are past the limit of {MOST_PIXELS:,}; scale the picture down"
    )


class ScrambledCosines(LinearOperator):
    """A linear operator from a picture's 2-D DCT to some measurements of it, in O(N log N).

    It rebuilds the picture, flips the sign of the pixels in `flips`, takes the 2-D DCT of that and
    keeps the entries in `kept`. Every step is orthonormal, so A·Aᵀ = `row_norm`²·I, and `row_norm`
    makes the columns' mean squared length one, as in a Gaussian sensing matrix.
    """

    def __init__(self, flips: np.ndarray, kept: np.ndarray) -> None:
        super().__init__(np.float64, (len(kept), flips.size))
        self.row_norm = math.sqrt(flips.size / len(kept))
        self._signs = np.where(flips, -self.row_norm, self.row_norm)
        self._kept = kept

    def _scrambled(self, coefficients: np.ndarray) -> np.ndarray:
        """DCT · signs · inverse DCT, which is its own transpose."""
        picture = fft.idctn(coefficients.reshape(self._signs.shape), norm="ortho")
        picture *= self._signs
        return fft.dctn(picture, norm="ortho", overwrite_x=True).ravel()

    def _matvec(self, x: np.ndarray) -> np.ndarray:
        return self._scrambled(np.asarray(x, float))[self._kept]

    def _rmatvec(self, y: np.ndarray) -> np.ndarray:
        spread = np.zeros(self.shape[1])
        spread[self._kept] = np.ravel(y)
        return self._scrambled(spread)
