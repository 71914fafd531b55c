"""Recognise a spectrum file by its content and read it."""

import gzip
import io
import json
import os
import re
import stat
import warnings
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from dracula.core import text
from dracula.core.errors import InputError, located
from dracula.core.on_demand import Numbered, OnDemand
from dracula.data.spectrum import ColumnChoices, ErrorKind, ReadOptions, Spectrum
from dracula.io.formats.brokers import read_broker_spectra, read_tom_table
from dracula.io.interpret import Columns, interpret
from dracula.io.standard_tables import standard_format

MAX_BYTES = 256 * 2**20
"""For text, JSON and whatever a gzip file unpacks to."""
MAX_FITS_BYTES = 8 * 2**30
"""Plain FITS files are mapped, not loaded, and a DESI coadd can pass 1 GB."""

_FITS_START = b"SIMPLE  ="


def read_spectra(
    source: str | os.PathLike[str] | Any,
    *,
    format: str | None = None,
    wavelength_unit: str | None = None,
    flux_unit: str | None = None,
    error_kind: ErrorKind | None = None,
    columns: ColumnChoices | None = None,
) -> list[Spectrum]:
    """Every spectrum in a file, or in arrays or a table in memory. Unusable ones are skipped with a warning.

    The options are the SPECTRA_ keys, which messages name. They win over what the file says.

    Args:
        source: A file of any format that DRACULA reads; `(wavelength, flux)` or `(wavelength, flux, sigma)`, as arrays
            or Quantities, with a row of flux for each spectrum; an astropy table; or a specutils spectrum.
        format: A specutils format name, for a file that is not recognised.
        wavelength_unit: Angstrom, nm, um, m or log10.
        flux_unit: Such as "mJy" or "ABmag".
        error_kind: What an unnamed third column is (SPECTRA_ERRORS): "sigma", "variance", "ivar" or "none".
        columns: Which column is which, by name or by number from 1, such as {"flux": "Extracted"}.

    Raises:
        InputError: If nothing can be read.
    """
    options = ReadOptions(format, wavelength_unit, flux_unit, error_kind, columns or {})
    is_file = isinstance(source, str | os.PathLike)
    title = source if is_file else "the input"
    with located(title):
        results = list(read_each(Path(source), options) if is_file else read_in_memory(source, options))
        spectra = [result for result in results if isinstance(result, Spectrum)]
        if not spectra:
            raise InputError(str(results[0]))
    skipped: dict[str, list[str]] = {}
    for index, result in enumerate(results):
        if isinstance(result, InputError):
            skipped.setdefault(str(result), []).append(str(index))
    for reason, indices in skipped.items():
        warnings.warn(f"{title}: spectrum {', '.join(indices)} skipped: {reason}", stacklevel=2)
    return spectra


def read_spectrum(source: str | os.PathLike[str] | Any, **options: Any) -> Spectrum:
    """The one spectrum in a file, or in arrays or a table in memory.

    Args:
        source: As in `read_spectra`.
        **options: Those of `read_spectra`.
    """
    spectra = read_spectra(source, **options)
    if len(spectra) > 1:
        title = source if isinstance(source, str | os.PathLike) else "the input"
        raise InputError(f"{title} holds {len(spectra)} spectra; use read_spectra")
    return spectra[0]


def read_each(path: Path, options: ReadOptions) -> Numbered[Spectrum | InputError]:
    """Each spectrum in a file, or why it cannot be used. Raises InputError if the file is unreadable."""
    try:
        found = _columns_in(path, options)
    except FileNotFoundError:
        raise InputError("no such file; check the name and SPECTRA_DIR") from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}") from None
    return _interpreted(found, options)


def read_in_memory(source: Any, options: ReadOptions) -> Numbered[Spectrum | InputError]:
    """As `read_each`, for arrays, an astropy table or a specutils spectrum."""
    from dracula.io.formats.in_memory import columns_of

    return _interpreted(columns_of(source, options), options)


def _interpreted(found: Numbered[Columns | InputError], options: ReadOptions) -> Numbered[Spectrum | InputError]:
    def spectrum(number: int) -> Spectrum | InputError:
        columns = found[number]
        try:
            return columns if isinstance(columns, InputError) else interpret(columns, options)
        except InputError as error:
            return error

    return OnDemand(len(found), spectrum)


def _columns_in(path: Path, options: ReadOptions) -> Numbered[Columns | InputError]:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError("this is not a regular file")
    size = status.st_size
    with path.open("rb", buffering=0) as file:
        is_fits = file.read(len(_FITS_START)) == _FITS_START
        _check_size(size, MAX_FITS_BYTES if is_fits else MAX_BYTES, "the file is")
        file.seek(0)
        data = b"" if is_fits and size > 2**24 else file.read()
    if data.startswith(b"\x1f\x8b"):
        data = _unpack(data)
    if options.format:
        from dracula.io.formats.specutils_files import read_with_specutils

        return read_with_specutils(path, options.format)
    if is_fits or data.startswith(_FITS_START):
        from dracula.io.formats.fits_files import read_fits

        options = replace(options, path=path)
        return read_fits(io.BytesIO(data), len(data), options) if data else read_fits(path, size, options)
    start = (data := text.as_utf8(data))[:400].lstrip()
    if not start and not data.strip():
        raise InputError("the file is empty")
    if re.match(rb"<(!doctype|html|head|body|\?xml)", start, re.IGNORECASE) and not standard_format(data):
        raise InputError("this is an HTML or XML page, not a spectrum; the download probably failed")
    if re.match(rb"{|\[\s*{", start):
        return _read_json(data, options)
    from dracula.io.formats.text_files import read_text

    return read_tom_table(data) or read_text(data, options.columns)


def _read_json(data: bytes, options: ReadOptions) -> list[Columns | InputError]:
    from dracula.io.formats.osc import read_osc

    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the JSON is truncated or damaged ({error}); download it again") from None
    if not (found := read_broker_spectra(content) or read_osc(content, options.columns)):
        raise InputError("this JSON holds no spectra of the Open Supernova Catalog, SkyPortal or the TOM Toolkit")
    return found


def _check_size(size: int, limit: int, subject: str) -> None:
    if size > limit:
        raise InputError(f"{subject} over the size limit of {limit // 2**20:,} MB for a spectrum file")


def _unpack(data: bytes) -> bytes:
    # The size in the gzip trailer is not trusted: it wraps at 4 GB and is junk in a cut file.
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            parts: list[bytes] = []
            while part := file.read(2**20):
                parts.append(part)
                _check_size(len(parts) * 2**20, MAX_BYTES, "the gzip file unpacks to")
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError("the gzip file is truncated or damaged; download it again") from None
    return b"".join(parts)
