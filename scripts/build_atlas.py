"""Rebuild the atlas of type Ia that DRAC_APPLY --model ia uses, from the training objects: see docs/atlas.md."""

import argparse
import tarfile
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from survey_data import table

import dracula
from dracula.data.rows import from_records, object_key, with_columns, with_ids, without_ids
from dracula.model import ATLAS

KEPT_COLUMNS = ("file", "name", "label", "phase", "redshift", "snr")


def training_spectra(data: Path) -> dracula.SpectrumSet:
    """Each goes by its object and its phase, since its file means nothing to a user."""
    sides = [
        *table(data / "snia/reference_rows.csv"),
        *table(data / "sn_types/rows.csv"),
        *table(data / "sn_more/rows.csv"),
    ]
    unseen = {object_key(row["name"]) for row in sides if row["split"] == "test"}
    listed = [row for row in table(data / "snia/catalog.csv") if object_key(row["name"]) not in unseen]
    with tempfile.TemporaryDirectory() as folder:
        for path in sorted((data / "snia").glob("*.tar.xz")):
            with tarfile.open(path) as archive:
                archive.extractall(folder, filter="data")
        spectra = dracula.SpectrumSet.read(catalog=from_records(listed), folder=folder, preset="supernova")
    rows = without_ids(spectra.rows)[KEPT_COLUMNS]
    titles = [
        f"{row['name']}{f' at {phase:+z.1f} d' if np.isfinite(phase) else ''} ({source})"
        for row, phase, source in zip(rows, rows["phase"], spectra.rows["source"], strict=True)
    ]
    return replace(spectra, rows=with_ids(with_columns(rows, file=np.array(titles)), len(rows)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real spectra")
    parser.add_argument("--output", type=Path, default=ATLAS, help="a file (default: the package's own)")
    arguments = parser.parse_args()
    spectra = training_spectra(arguments.data)
    # Among the features, the type Iax get a cluster of their own, which tells an observer more.
    model = dracula.Model.fit(
        spectra, clusterer_settings={"n_clusters": 4, "space": "features"}, where={"phase": (-3, 3)}
    )
    replace(model, is_atlas=True).save(arguments.output)
    print(f"{model} from {len(spectra):,} spectra of {spectra.objects.max() + 1} objects.")
    print(f"Wrote {arguments.output} ({arguments.output.stat().st_size / 1e6:.1f} MB).")
    members = model.members
    for cluster in np.unique(members["cluster"]):
        labels = {row["name"]: row["label"] or "no label" for row in members[members["cluster"] == cluster]}
        print(f"Cluster {cluster}, {len(labels)} objects:", dict(Counter(map(str, labels.values())).most_common()))


if __name__ == "__main__":
    main()
