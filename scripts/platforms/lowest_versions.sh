#!/usr/bin/env bash
# Runs the main jobs on the lowest Python and libraries that pyproject.toml allows.
#
#     scripts/platforms/lowest_versions.sh [highest]     # or on the newest libraries
#
# It leaves out the `test` extra, whose pandas would hide a dependence on it.
set -euo pipefail
source "$(dirname "$0")/common.sh"

uv venv -q --python 3.11 "$scratch/env"
uv pip install -q --python "$scratch/env/bin/python" --only-binary :all: \
    --resolution "${1:-lowest-direct}" -r pyproject.toml --extra all
# pymilvus brings it, and the smoke test leaves Milvus out.
uv pip uninstall -q --python "$scratch/env/bin/python" pandas

# The kernel depends on no library, so the portable one will do.
copy_project
cd "$scratch"
env -u PYTHONDONTWRITEBYTECODE PYTHONPATH="$scratch" env/bin/python scripts/platforms/smoke_test.py
