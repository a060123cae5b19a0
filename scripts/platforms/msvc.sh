#!/usr/bin/env bash
# What can be checked for MSVC without it. Clang compiles the branches that MSVC would take, in its
# dialect, and its syntax tree must show no operator on a vector, as only GCC and Clang have those.
set -euo pipefail
source "$(dirname "$0")/common.sh"

# Clang allows an intrinsic only where its instructions are switched on, and MSVC anywhere.
as_msvc=(-target x86_64-windows-gnu -mcpu=haswell -fms-extensions -DVECCONV_AS_MSVC)
# MinGW's intrin.h lacks __cpuidex, which Clang has built in with MSVC's signature.
kernel_flags+=(-Wno-implicit-function-declaration)
echo '#include "rows.h"' >"$scratch/kernel.cpp"
echo 'const void* chosen() { return vecconv::choose_processor(""); }' >>"$scratch/kernel.cpp"
compile() {
    zig_cxx "${as_msvc[@]}" "${kernel_flags[@]}" -Wno-nullability-completeness \
        -Ivecconv/kernels/native -c "$scratch/kernel.cpp" -o "$scratch/kernel.o" "$@"
}
compile
# Zig takes the lack of an object file for a failure.
compile -Xclang -ast-dump -Xclang -ast-dump-filter=vecconv >"$scratch/tree" 2>/dev/null || true
grep -q "parse_eight_avx2" "$scratch/tree"
if grep -E "(Binary|Unary|CompoundAssign)Operator .* '__m(128|256)[di]?'.* '([-+*/&|^~]|<<|>>)=?'" "$scratch/tree"; then
    echo "MSVC has no operators on vectors; use an intrinsic" >&2
    exit 1
fi
echo "the branches for MSVC compile, with no operator on a vector"
