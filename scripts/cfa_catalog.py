#!/usr/bin/env python3
"""Turn the CfA Supernova Archive's two tables into a DRACULA catalogue."""

import argparse
import csv
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

NO_MAXIMUM = 99999.9
COLUMNS = ("file", "name", "redshift", "mjd", "t_max", "dm15", "source")


def read_lines(path: Path, width: int) -> Iterator[list[str]]:
    """The words of each line of data, whose second must be a number."""
    if not path.is_file():
        raise ValueError(f"{path}: no such file; it comes with the archive's download")
    for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        if (words := line.split()) and not words[0].startswith("#"):
            if len(words) < width or not re.fullmatch(r"-?\d+\.?\d*", words[1]):
                raise ValueError(f"{path}, line {number}: expected a name and {width - 1} or more values")
            yield words


def catalogue(parameters: Path, dates: Path, spectra: Path, output_folder: Path) -> list[dict[str, str]]:
    """One row per spectrum in `dates`. What the tables do not know is left blank."""
    supernovae = {words[0].lower(): words for words in read_lines(parameters, 6)}
    places = {path.name: path for path in sorted(spectra.rglob("*.flm"))}
    rows = []
    for file, mjd, *_ in read_lines(dates, 2):
        # sn1994D-19940310.36-mmt.flm, or snf20080514-002-20080529.17-fast.flm
        match = re.match(r"(snf\d{8}-\d{3})|sn(\w+?)-", file, re.IGNORECASE)
        key = (match[1] or match[2]) if match else ""
        name, redshift, t_max, _, _, dm15, *_ = supernovae.get(key.lower(), [key, "", NO_MAXIMUM, "", "", "9.99"])
        rows.append(
            {
                "file": os.path.relpath(places.get(file, spectra / file), output_folder),
                "name": f"SN{name}" if name[:1].isdigit() else name,
                "redshift": redshift,
                "mjd": mjd,
                "t_max": "" if float(t_max) == NO_MAXIMUM else t_max,
                "dm15": "" if dm15 == "9.99" else dm15,
                "source": "cfa",
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the unpacked archive; its subfolders are searched for spectra")
    parser.add_argument("--parameters", type=Path, help="default: FOLDER/cfasnIa_param.dat")
    parser.add_argument("--dates", type=Path, help="default: FOLDER/cfasnIa_mjdspec.dat")
    parser.add_argument("-o", "--output", type=Path, default=Path("catalog.csv"), help="default: catalog.csv")
    options = parser.parse_args()
    try:
        parameters = options.parameters or options.folder / "cfasnIa_param.dat"
        dates = options.dates or options.folder / "cfasnIa_mjdspec.dat"
        rows = catalogue(parameters, dates, options.folder, options.output.parent)
        with options.output.open("x", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
    except FileExistsError:
        parser.exit(2, f"{options.output} exists; move it, or give another --output\n")
    except (ValueError, OSError) as error:
        parser.exit(2, f"{error}\n")
    absent = sum(not (options.output.parent / row["file"]).exists() for row in rows)
    print(f"Wrote {options.output}: {len(rows)} spectra of {len({row['name'] for row in rows})} supernovae.")
    if absent:
        print(f"{absent} of the files are not in {options.folder}; they will be rejected.", file=sys.stderr)


if __name__ == "__main__":
    main()
