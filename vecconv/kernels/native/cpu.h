// Which vector instructions to use is decided at run time, so one build serves every processor.
#pragma once

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The native kernel is little-endian; the portable one will be used."
#endif

#if defined(__x86_64__) && defined(__GNUC__)
#define VECCONV_X86 1
// GCC 12 warns of the values that its own AVX-512 header leaves undefined on purpose.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#define VECCONV_AVX2 __attribute__((target("avx2,bmi,bmi2,lzcnt,popcnt")))
#define VECCONV_AVX512 \
    __attribute__((target("avx2,bmi,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi2")))
#endif

namespace vecconv {

enum Level { kPlain, kAvx2, kAvx512 };

inline Level best_level() {
#ifdef VECCONV_X86
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return kPlain;
    const bool wide = __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    return wide ? kAvx512 : kAvx2;
#else
    return kPlain;
#endif
}

inline Level level = kPlain;

}  // namespace vecconv
