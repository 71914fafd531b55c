#!/usr/bin/env bash
# Install DRACULA in .venv and run it on simulated spectra. Arguments go to DRAC_DEMO.
set -euo pipefail
root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
"$root/scripts/setup.sh"
exec "$root/.venv/bin/DRAC_DEMO" "$@"
