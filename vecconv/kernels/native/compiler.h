// What differs between compilers. No other file asks which one it is.
#pragma once

#include <cfloat>
#include <cstdint>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The native kernel is little-endian; the portable one will be used."
#endif
#if FLT_EVAL_METHOD == 1 || FLT_EVAL_METHOD == 2
#error "The native kernel needs each operation rounded to its type; the portable one will be used."
#endif

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define VECCONV_X86 1
#elif defined(__aarch64__)
#define VECCONV_ARM 1
#endif

// scripts/platforms/msvc.sh defines VECCONV_AS_MSVC, to compile the other branches with Clang.
#if (defined(__GNUC__) || defined(__clang__)) && !defined(VECCONV_AS_MSVC)
#define VECCONV_GNU 1
// Vector instructions are allowed function by function, so that one build serves every processor.
#define VECCONV_TARGET(features) __attribute__((target(features)))
// On a processor's function that calls a shared stage, which thereby gets its instructions.
#define VECCONV_FLATTEN __attribute__((flatten))
#define VECCONV_OUT_OF_LINE __attribute__((noinline))
#define VECCONV_SELDOM(condition) __builtin_expect(static_cast<bool>(condition), 0)
#else
#include <intrin.h>
#define VECCONV_TARGET(features)  // MSVC allows any intrinsic anywhere
#define VECCONV_FLATTEN
#define VECCONV_OUT_OF_LINE __declspec(noinline)
#define VECCONV_SELDOM(condition) (condition)
#endif

namespace vecconv {

// Of bits that are not all zero.
inline int leading_zeros(uint64_t bits) {
#ifdef VECCONV_GNU
    return __builtin_clzll(bits);
#else
    unsigned long place;
    _BitScanReverse64(&place, bits);
    return 63 - static_cast<int>(place);
#endif
}

inline int trailing_zeros(uint64_t bits) {
#ifdef VECCONV_GNU
    return __builtin_ctzll(bits);
#else
    unsigned long place;
    _BitScanForward64(&place, bits);
    return static_cast<int>(place);
#endif
}

// Asks for the memory so many bytes further on, which need not exist.
inline void prefetch([[maybe_unused]] const void* place, [[maybe_unused]] uintptr_t ahead) {
#ifdef VECCONV_GNU
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(place) + ahead));
#endif
}

struct Wide {
    uint64_t high, low;
};

inline Wide multiply(uint64_t a, uint64_t b) {
#if defined(VECCONV_GNU) && defined(__SIZEOF_INT128__)
    const auto product = static_cast<unsigned __int128>(a) * b;
    return {static_cast<uint64_t>(product >> 64), static_cast<uint64_t>(product)};
#else
    constexpr uint64_t kHalf = 0xFFFFFFFF;
    const uint64_t first = (a >> 32) * (b & kHalf) + ((a & kHalf) * (b & kHalf) >> 32);
    const uint64_t second = (a & kHalf) * (b >> 32) + (first & kHalf);
    return {(a >> 32) * (b >> 32) + (first >> 32) + (second >> 32), a * b};
#endif
}

}  // namespace vecconv
