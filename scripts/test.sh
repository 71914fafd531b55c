#!/usr/bin/env bash
# Install DRACULA and its extras in .venv, and run the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scripts/setup.sh test,h2o,dask
exec .venv/bin/python -m pytest --numprocesses 2 --dist loadfile "$@"
