// Which instructions this processor has, and its operating system allows.
#pragma once

#include "../compiler.h"

#ifdef VECCONV_GNU
#include <cpuid.h>
// GCC 12 warns of the values that its own AVX-512 header leaves undefined on purpose.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#else
#include <immintrin.h>
#endif

// The AVX2 files use intrinsics only, as MSVC has no operators on vectors.
#define VECCONV_AVX2 VECCONV_TARGET("avx2,fma,bmi,bmi2,lzcnt,popcnt")
#define VECCONV_AVX512 \
    VECCONV_TARGET("avx2,fma,bmi,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi2")

namespace vecconv {

VECCONV_AVX2 inline __m256d times(__m256d values, double factor) {
    return _mm256_mul_pd(values, _mm256_set1_pd(factor));
}

struct CpuId {
    unsigned eax, ebx, ecx, edx;
};

#ifdef VECCONV_GNU
inline CpuId cpu_id(unsigned leaf) {
    CpuId id;
    __cpuid_count(leaf, 0, id.eax, id.ebx, id.ecx, id.edx);
    return id;
}

inline unsigned saved_registers() {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#else
inline CpuId cpu_id(unsigned leaf) {
    int id[4];
    __cpuidex(id, static_cast<int>(leaf), 0);
    return {unsigned(id[0]), unsigned(id[1]), unsigned(id[2]), unsigned(id[3])};
}

inline unsigned saved_registers() { return static_cast<unsigned>(_xgetbv(0)); }
#endif

inline bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

inline bool has_avx2() {
    constexpr unsigned kFma = 1u << 12, kPopcnt = 1u << 23, kOsXsave = 1u << 27, kAvx = 1u << 28, kXmmAndYmm = 0x06;
    constexpr unsigned kBmi = 1u << 3, kAvx2Bit = 1u << 5, kBmi2 = 1u << 8, kLzcnt = 1u << 5;
    return cpu_id(0).eax >= 7 && has_all(cpu_id(1).ecx, kFma | kPopcnt | kOsXsave | kAvx) &&
           has_all(saved_registers(), kXmmAndYmm) && has_all(cpu_id(7).ebx, kBmi | kAvx2Bit | kBmi2) &&
           has_all(cpu_id(0x80000001).ecx, kLzcnt);
}

inline bool has_avx512() {
    constexpr unsigned kF = 1u << 16, kDq = 1u << 17, kBw = 1u << 30, kVl = 1u << 31, kVbmi2 = 1u << 6;
    constexpr unsigned kMasksAndZmm = 0xE0;
    return has_avx2() && has_all(saved_registers(), kMasksAndZmm) &&
           has_all(cpu_id(7).ebx, kF | kDq | kBw | kVl) && has_all(cpu_id(7).ecx, kVbmi2);
}

}  // namespace vecconv
