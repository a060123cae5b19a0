// One token of any usual shape, for those that the eight-at-a-time paths hand back.
#pragma once

#include "edges_avx2.h"

namespace vecconv {

// The first 16 digits of a token as an integer, padded on the right with zeros.
VECCONV_AVX2 inline int64_t leading_digits(const char* p, int before_point, int count) {
    const __m128i lane = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    __m128i digits = _mm_blendv_epi8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(p + 1)),
                                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(p)),
                                     _mm_cmpgt_epi8(_mm_set1_epi8(before_point), lane));
    digits = _mm_and_si128(_mm_sub_epi8(digits, _mm_set1_epi8('0')),
                           _mm_cmpgt_epi8(_mm_set1_epi8(count), lane));
    const __m128i twos = _mm_maddubs_epi16(digits, _mm_set1_epi16(1 << 8 | 10));
    const __m128i fours = _mm_madd_epi16(twos, _mm_set1_epi32(1 << 16 | 100));
    const uint64_t eights = _mm_cvtsi128_si64(
        _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10000)));
    return (eights & 0xFFFFFFFF) * 100'000'000 + (eights >> 32);
}

// Tokens of the form -ddd.ddde-dd, under 32 bytes; false leaves the token to parse_number.
VECCONV_AVX2 inline bool parse_usual(const char* p, const char* end, char point, float& out) {
    const bool negative = *p == '-';
    p += negative;
    if (end - p > 31) return false;
    const int size = static_cast<int>(end - p);
    const __m256i values = _mm256_sub_epi8(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(p)),
                                           _mm256_set1_epi8('0'));
    const uint32_t others = ~equal_bits(values, _mm256_min_epu8(values, _mm256_set1_epi8(9))) |
                            ~0u << size;
    const int before_point = _tzcnt_u32(others);
    const bool has_point = before_point < size && p[before_point] == point;
    const int digits_end = has_point ? _tzcnt_u32(_blsr_u32(others)) : before_point;
    const int count = digits_end - has_point;
    int exponent = 0;
    if (digits_end != size) {
        const char* const e = p + digits_end;
        if (digits_end + 4 != size || (e[0] | 0x20) != 'e' || ((e[1] - '+') & ~2) ||
            !is_digit(e[2]) || !is_digit(e[3]))
            return false;
        exponent = ((e[2] - '0') * 10 + (e[3] - '0')) * (',' - e[1]);  // ',' lies between + and -
    }
    return count && scale(leading_digits(p, before_point, count), before_point - 16 + exponent,
                          count > 16, negative, out);
}

VECCONV_AVX2 inline bool parse_token(const char* text, const uint32_t* edge, char point,
                                     float& out) {
    const char *p = text + edge[0], *end = text + edge[1];
    return __builtin_expect(parse_usual(p, end, point, out), 1) || parse_number(p, end, point, out);
}

VECCONV_AVX2 inline bool parse_tokens_singly(const char* text, const uint32_t* edges, char point,
                                             float* out, size_t count) {
    for (size_t i = 0; i < count; ++i)
        if (!parse_token(text, edges + 2 * i, point, out[i])) return false;
    return true;
}

}  // namespace vecconv
