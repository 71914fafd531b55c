#!/usr/bin/env bash
# Make .venv and install DRACULA in it, with any extras given: scripts/setup.sh h2o,dask
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

python="${PYTHON:-python3}"
if [ ! -x .venv/bin/pip ]; then
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        { echo "DRACULA needs Python 3.11 or later; set PYTHON to one." >&2; exit 2; }
    "$python" -m venv .venv
fi

stamp=".venv/installed-${1:-base}"
if ! cmp -s pyproject.toml "$stamp"; then
    echo "Installing DRACULA in .venv ..."
    .venv/bin/python -m pip install --quiet --editable ".${1:+[$1]}"
    cp pyproject.toml "$stamp"
fi
