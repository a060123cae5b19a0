#!/usr/bin/env bash
# The fuzz tests at length: the native kernel under AddressSanitizer and UBSan, then every reader.
#
#     scripts/fuzz.sh [EFFORT]     # how many times the rounds of an ordinary test run; 100 by default
#
# It needs g++ and an environment with the test extra.
set -euo pipefail
cd "$(dirname "$0")/.."
export VECCONV_TEST_EFFORT=${1:-100}

# A copy, so that the installed kernel stays as it is.
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -r vecconv tests pyproject.toml "$copy"
rm -f "$copy"/vecconv/kernels/_native*
g++ -std=c++17 -O1 -g -shared -fPIC -fsanitize=address,undefined -fno-sanitize-recover=all \
    -D_GLIBCXX_SANITIZE_VECTOR -D_GLIBCXX_ASSERTIONS \
    -I"$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
    vecconv/kernels/native/module.cpp -o "$copy/vecconv/kernels/_native.abi3.so"
(
    cd "$copy"
    LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)"
    export LD_PRELOAD ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc
    python -c 'from vecconv.kernels import _native; print(_native.__file__)' | grep "$copy"
    python -m pytest -n0 --capture=sys -k 'not portable' tests/robustness/test_kernel_fuzz.py tests/kernels
)

python -m pytest tests/robustness/test_damaged_files.py
