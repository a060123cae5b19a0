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

# The kernel depends on no library, so the portable one will do.
copy_project
cd "$scratch"
run() { env -u PYTHONDONTWRITEBYTECODE PYTHONPATH="$scratch" env/bin/python "$@"; }
# pymilvus needs pandas, so Milvus goes first.
run -m vecconv convert - milvus.db --to milvus --metric l2 --verify <<<"oak 0.5 1.5"
uv pip uninstall -q --python env/bin/python pandas
run scripts/platforms/smoke_test.py
