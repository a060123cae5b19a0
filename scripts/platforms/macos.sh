#!/usr/bin/env bash
# Compiles the kernel for macOS 11, on Apple silicon and on Intel. Nothing is linked or run.
set -euo pipefail
source "$(dirname "$0")/common.sh"

# Without these, Zig's libc++ offers functions that Apple's does not have yet.
as_apple=(-U_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS -D_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS=1)

compile() {
    zig_cxx -target "$1-macos.11.0" "${as_apple[@]}" "${kernel_flags[@]}" -Wno-nullability-completeness \
        -isystem "$python_headers" -c "$2" -o "$scratch/kernel.o"
}

echo '#include <charconv>
char* print(char* p, float x) { return std::to_chars(p, p + 32, x).ptr; }' >"$scratch/too_new.cpp"
if ! (compile aarch64 "$scratch/too_new.cpp" 2>&1 || true) | grep "unavailable" >/dev/null; then
    echo "float to_chars was not refused, so this check would pass falsely" >&2
    exit 1
fi

for processor in aarch64 x86_64; do
    compile "$processor" "$kernel_source"
    echo "compiles for macOS 11 on $processor"
done
