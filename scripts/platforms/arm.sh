#!/usr/bin/env bash
# Builds the kernel for 64-bit ARM Linux, and under qemu runs its tests and a sample of all floats.
#
#     scripts/platforms/arm.sh [EVERY]     # try every Nth float32; 20011 by default
#
# It needs Debian's g++-aarch64-linux-gnu and qemu-user, and micromamba.
set -euo pipefail
source "$(dirname "$0")/common.sh"

arm="$cache/arm"
install_python() {
    micromamba create -q -y -p "$arm" --platform linux-aarch64 -c conda-forge python=3.12
    python3 -m pip install -q --target "$arm/lib/python3.12/site-packages" --python-version 3.12 \
        --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 --only-binary :all: \
        hypothesis numpy orjson pytest pytest-timeout xxhash
}
once arm install_python

copy_project
aarch64-linux-gnu-g++ "${kernel_flags[@]}" -shared -fPIC -isystem "$arm/include/python3.12" \
    "$kernel_source" -o "$scratch/vecconv/kernels/_native.abi3.so"
cd "$scratch"
export PYTHONPATH="$scratch"
# The default processor has pointer authentication, which qemu is very slow at.
python=(qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu "$arm/bin/python")

"${python[@]}" -c 'from vecconv.kernels import active; assert active.name == "neon", active.name'
"${python[@]}" -m pytest -q -o addopts=--import-mode=importlib --timeout 1200 -k "${KERNELS:-neon}" \
    tests/kernels tests/robustness/test_kernel_fuzz.py
"${python[@]}" scripts/check_all_floats.py neon plain --every "${1:-20011}" --halfway 4000
