"""Values from FITS headers, which often hold cards that break the standard."""

import re
from contextlib import suppress
from typing import Any

from astropy.io.fits import VerifyError

from dracula.core.errors import InputError
from dracula.data.dates import to_mjd
from dracula.io.formats.header_values import sky_position, stated_medium, target_name

# The target's own position before the telescope's.
_POSITIONS = (
    ("RA_TARG", "DEC_TARG"),
    ("TARG_RA", "TARG_DEC"),
    ("CAT-RA", "CAT-DEC"),
    ("OBJRA", "OBJDEC"),
    ("RA", "DEC"),
)


class Cards:
    """Headers searched in order. A card that is missing, empty or unparsable reads as absent."""

    def __init__(self, *headers: Any) -> None:
        self._headers = headers

    def _values(self, keys: tuple[str, ...]) -> Any:
        for key in keys:
            for header in self._headers:
                with suppress(VerifyError):
                    if key in header and (value := header[key]) is not None:
                        yield value

    def text(self, *keys: str) -> str:
        """The first of these cards that has a value, or ''."""
        return next((text for value in self._values(keys) if (text := str(value).strip())), "")

    def number(self, *keys: str) -> float | None:
        """The first of these cards that is a number."""
        for value in self._values(keys):
            with suppress(ValueError, TypeError):
                return float(value)
        return None

    def whole_numbers(self, **keys: tuple[str, ...]) -> dict[str, int | None]:
        """For each name, the first of its cards, if that is a whole number. A long id keeps all its digits."""
        return {name: int(cell) if (cell := self.text(*cards)).isdecimal() else None for name, cards in keys.items()}

    def iraf_attributes(self, axis: int) -> str:
        """The text that IRAF spreads over the 68-character WATn_001, WATn_002... cards."""
        parts: list[str] = []
        while (part := next(self._values((f"WAT{axis}_{len(parts) + 1:03}",)), None)) is not None:
            parts.append(str(part).ljust(68))
        return "".join(parts)

    def position(self, *pairs: tuple[str, str]) -> dict[str, float | None]:
        """`ra` and `dec` in degrees, from the first pair of cards that gives them. A card's comment may say hours."""
        for ra, dec in pairs:
            comment = next((header.comments[ra].lower() for header in self._headers if self._has(header, ra)), "")
            found = sky_position(self.text(ra), self.text(dec), 15 if re.search(r"\bh(ou)?rs?\b", comment) else 1)
            if found["ra"] is not None and not re.search(r"\brad(ians?)?\b", comment):
                return found
        return {"ra": None, "dec": None}

    @staticmethod
    def _has(header: Any, key: str) -> bool:
        return key in header and bool(Cards(header).text(key))

    def common_meta(self) -> dict[str, Any]:
        """What any spectrum's header may say. A redshift is not taken: its frame is unknown."""
        mjd = None
        with suppress(InputError):
            mjd = to_mjd(self.text("MJD-OBS", "EXPSTART", "MJD", "DATE-OBS"))
        typed_in = target_name(*map(self.text, ("OBJECT", "TARGNAME", "OBJNAME", "TARGPROP")))
        return {
            "name": target_name(self.text("DESIG"), typed_in),
            "header_name": typed_in,
            "snr": self.number("SNR"),
            "mjd": mjd,
            "medium": stated_medium(self.text("VACUUM"), self.text("AIRORVAC")),
            "unused_redshift": self.number("REDSHIFT", "Z"),
            **self.position(*_POSITIONS),
        }
