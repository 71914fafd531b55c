"""The readers of FITS files that are recognised by their layout. Each gives nothing for a file that is not its own."""

from dracula.io.formats.surveys import (
    apogee,
    desi,
    euclid,
    gaia,
    galah,
    lamost,
    milky_way_mapper,
    pypeit,
    sdss,
    spextool,
    two_degree,
)

SURVEYS = tuple(
    module.read
    for module in (desi, lamost, milky_way_mapper, sdss, apogee, galah, two_degree, pypeit, spextool, euclid, gaia)
)
