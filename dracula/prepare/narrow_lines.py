"""Lines far narrower than the smoothing, which the filter would turn into a broad bump between two false troughs."""

import numpy as np

from dracula.core.arrays import Array, mean_of_known, runs
from dracula.data.lines import BALMER, NEUTRAL_HELIUM, wavelengths_of
from dracula.data.noise import middle

_LEAST_SIGMAS = 5.0
_LEAST_HEIGHT = 0.2
"""As a share of the flux beside the line. A weaker line moves the smoothed flux by a few per cent at most."""
# How far the core, the wings and the surroundings reach, as shares of the smoothing width: 30, 70 and 150 Å of 210 Å.
_CORE = 1 / 7
_WINGS = 1 / 3
_SURROUNDINGS = 5 / 7
# The share of its height that a line loses within its core. A Gaussian 35 Å wide at half height loses this much.
_SHARPNESS = 0.62
_PASSES = 4
_OF_INTERACTION = wavelengths_of(*BALMER, *NEUTRAL_HELIUM, "He II 4686", medium="air")
"""In Å: the lines of hydrogen and helium that gas around a supernova emits."""
# In Å from such a line: its core, its wings, and the flux beside those.
_CORE_REACH = 35.0
_WING_REACH = 60.0
_BESIDE = (90.0, 160.0)
_LEAST_WINGS = 0.15
"""As a share of the flux beside them."""


def without_narrow_lines(flux: Array, sigma: Array, smooth_bins: int) -> tuple[Array, Array]:
    """Binned flux, in units of its median, with the narrow lines bridged; and which bins those are.

    `sigma` is each bin's noise, and `smooth_bins` the width of the filter.
    """
    cleaned = flux
    in_line = np.zeros(len(flux), bool)
    reaches = [max(round(share * smooth_bins), 1) for share in (_CORE, _WINGS, _SURROUNDINGS)]
    # A weak line beside a strong one may show only once that is gone.
    for _ in range(_PASSES):
        found = in_line.copy()
        for peak in _candidates(cleaned, sigma, reaches[0]):
            found[_extent(cleaned, sigma, peak, reaches)] = True
        if np.array_equal(found, in_line) or found.all():
            break
        in_line = found
        bins = np.arange(len(flux))
        cleaned = np.interp(bins, bins[~in_line], flux[~in_line])
    for start, end in runs(in_line) if cleaned is not flux else ():
        cleaned[start:end] = _curved_bridge(cleaned, in_line, start, end, reaches[1])
    return cleaned, in_line


def _curved_bridge(flux: Array, in_line: Array, start: int, end: int, reach: int) -> Array:
    """A parabola through the bins on both sides, so that a line in a trough does not fill it.

    `flux` holds a straight bridge, which stands where one side has too few bins.
    """
    straight = flux[start:end]
    clear = np.flatnonzero(~in_line)
    after = int(np.searchsorted(clear, start))
    count = min(after, len(clear) - after, (2 * reach + 2) // 3)
    if count < 3:
        return straight
    anchors = clear[after - count : after + count]
    powers = np.vander((np.r_[anchors, start:end] - start) / reach, 3)
    known = powers[: len(anchors)]
    curved = powers[len(anchors) :] @ np.linalg.solve(known.T @ known, known.T @ flux[anchors])
    return np.asarray(straight + np.clip(curved - straight, -0.2 * np.abs(straight), 0.2 * np.abs(straight)))


def may_have_lines(flux: Array, sigma: Array, smooth_bins: int) -> Array:
    """(spectra,) False for those of a block (spectra, bins) in which `without_narrow_lines` would find nothing."""
    return np.asarray(_prominence(flux, sigma, max(round(_CORE * smooth_bins), 1)).any(axis=1))


def _prominence(flux: Array, sigma: Array, core: int) -> Array:
    """How far each bin stands above, or below, the two that lie `core` bins from it; 0 if that is not significant."""
    left, right, centre = flux[..., : -2 * core], flux[..., 2 * core :], flux[..., core:-core]
    height = np.abs(centre - (left + right) / 2)
    # A strong line's own bins are noisier than those around it.
    noise = np.minimum(sigma[..., core:-core], np.maximum(sigma[..., : -2 * core], sigma[..., 2 * core :]))
    least = np.maximum(_LEAST_SIGMAS * noise, _LEAST_HEIGHT * np.minimum(left, right))
    return np.asarray(height * ((height > least) & ((centre > left) == (centre > right))))


def _candidates(flux: Array, sigma: Array, core: int) -> list[int]:
    """The most prominent bin of each stretch of prominent ones."""
    height = _prominence(flux, sigma, core)
    return [core + start + int(height[start:end].argmax()) for start, end in runs(height > 0)]


def _extent(flux: Array, sigma: Array, peak: int, reaches: list[int]) -> slice:
    """The bins of the line at `peak`; none if it is the top of a broad feature, or too weak to matter."""
    core, wings, surroundings = reaches

    def median_within(values: Array, reach: int) -> float:
        return middle(values[max(peak - reach, 0) : peak + reach + 1])

    base, noise = median_within(flux, wings), median_within(sigma, wings)
    height = flux[peak] - base
    level = max(base, 0.2)
    if abs(height) < max(_LEAST_SIGMAS * noise, _LEAST_HEIGHT * level):
        return slice(0)
    # Hα with [N II] is blunt. It is told from a broad feature by its strength, and by the level ground around it.
    is_blend = height > level and height > 0.85 * (flux[peak] - median_within(flux, surroundings))
    beside = median_within(flux, core)
    if (flux[peak] - beside) / height < _SHARPNESS and not is_blend:
        return slice(0)
    # A weak line on top of a broad feature must not take that top with it.
    base = beside if abs(height) < 0.7 * level else base
    sign = np.sign(height)
    ends = []
    floor = max(noise, min(0.1 * abs(height), 0.05 * level))
    for step, last in ((-1, max(peak - wings, 0)), (1, min(peak + wings, len(flux) - 1))):
        end = peak
        while end != last and sign * (flux[end + step] - base) > floor:
            end += step
            # On a slope the flux stays above the base, but it stops falling where the line ends.
            if abs(end - peak) > core and end != last and sign * (flux[end] - flux[end + step]) < floor:
                end -= step
                break
        # In a trough the line's last bin may lie under the base. The next drop gives it away.
        beyond = end + 2 * step
        if end != last and 0 <= beyond < len(flux) and sign * (flux[end + step] - flux[beyond]) > floor:
            end += step
        ends.append(end)
    return slice(ends[0], ends[1] + 1)


def in_own_lines(wavelength: Array, bridged: Array) -> Array:
    """(spectra, bins) True in the cores of the narrow lines that are a transient's own, and not its host's.

    Those stand on wings, which are still there in the `bridged` flux (spectra, bins). The `wavelength` is at rest.
    """
    found = np.zeros(bridged.shape, bool)
    for offsets in (wavelength - line for line in _OF_INTERACTION):
        sides = (
            mean_of_known(bridged[:, (sign * offsets > _BESIDE[0]) & (sign * offsets < _BESIDE[1])]) for sign in (-1, 1)
        )
        has_wings = mean_of_known(bridged[:, np.abs(offsets) < _WING_REACH]) > (1 + _LEAST_WINGS) * np.maximum(*sides)
        found |= has_wings & (np.abs(offsets) < _CORE_REACH)
    return found
