#!/usr/bin/env bash
# Builds the kernel for Windows with Clang, and runs the tests on Windows' Python under Wine.
#
#     scripts/platforms/windows.sh [ARGUMENTS FOR PYTEST]
#
# It needs Debian's wine and wine64, and micromamba.
set -euo pipefail
source "$(dirname "$0")/common.sh"

windows="$cache/windows"
# Wine's own C runtime lacks functions that NumPy calls. A crash must not wait for a debugger.
export WINEPREFIX="$windows/wine" WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;winedbg.exe=d"

library() {
    zig_cxx -target x86_64-windows-gnu -shared -Wno-nullability-completeness "$@"
}

install_python() {
    micromamba create -q -y -p "$windows" --platform win-64 -c conda-forge python=3.12
    rm -rf "${windows:?}/lib" # which Wine could take for Lib
    rm "$windows/DLLs/_wmi.pyd" # Wine 8 crashes in it, and Python can do without
    wine winecfg -v win10
}

# Libraries written in Rust ask for this function, which Wine 8 has only under its old name.
supply_random_bytes() {
    echo 'extern "C" bool SystemFunction036(void*, unsigned long);
extern "C" __declspec(dllexport) int ProcessPrng(void* to, unsigned long long size) {
    return SystemFunction036(to, size);
}' >"$scratch/random.cpp"
    library "$scratch/random.cpp" -ladvapi32 -o "$windows/bcryptprimitives.dll"
}

once windows install_python
supply_random_bytes
uv pip install -q --target "$windows/Lib/site-packages" --only-binary :all: \
    --python-version 3.12 --python-platform x86_64-pc-windows-msvc -r pyproject.toml --extra test

copy_project
cp -r bench_data docs LICENSE README.md "$scratch"
library "${kernel_flags[@]}" -isystem "$windows/include" "$kernel_source" \
    "$windows/libs/python3.lib" -o "$scratch/vecconv/kernels/_native.pyd"
cd "$scratch"
export PYTHONPATH="Z:$scratch"

# Under Wine, Python starts only if its streams are pipes.
python() {
    true | wine "$windows/python.exe" "$@" 2>&1 | cat
}
python -c 'import vecconv.kernels._native'
# Wine 8 crashes in pip's copying of files, and in NumPy's product of larger matrices.
python -m pytest --timeout 600 --ignore tests/formats/test_plugins.py \
    --deselect tests/analysis/test_map_fitting.py::test_copies_of_a_row_are_held_out_with_it "$@"
