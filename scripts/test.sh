#!/usr/bin/env bash
# Install DRACULA and its extras in .venv, and run the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scripts/setup.sh test,h2o,dask
# Two test processes fill two cores. Idle BLAS and OpenMP threads would spin beside them, and slow both.
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
exec .venv/bin/python -m pytest --numprocesses 2 --dist loadfile "$@"
