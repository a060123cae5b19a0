// The search of print.h, four values at a time. Each is laid out as d.dddddddddddd and stored
// whole; the next one overwrites its trailing zeros.
//
// A block of values goes through each stage before the next starts. In one loop, the chain of
// dependent steps is too long for the processor to overlap, and takes a third longer.
#pragma once

#include <limits>

#include "../print.h"
#include "features.h"

namespace vecconv {

VECCONV_AVX2 inline __m256i eight_digits(__m256d whole_numbers) {
    const __m256i n = _mm256_castpd_si256(_mm256_add_pd(whole_numbers, _mm256_set1_pd(0x1p52)));  // low half
    const __m256i high = _mm256_srli_epi64(_mm256_mul_epu32(n, _mm256_set1_epi64x(109951163)), 40);
    const __m256i low = _mm256_sub_epi32(n, _mm256_mul_epu32(high, _mm256_set1_epi64x(10000)));
    const __m256i fours = _mm256_or_si256(high, _mm256_slli_epi64(low, 32));
    const __m256i hundreds = _mm256_srli_epi16(_mm256_mulhi_epu16(fours, _mm256_set1_epi16(5243)), 3);
    const __m256i rest = _mm256_sub_epi16(fours, _mm256_mullo_epi16(hundreds, _mm256_set1_epi16(100)));
    const __m256i twos = _mm256_or_si256(hundreds, _mm256_slli_epi32(rest, 16));
    const __m256i tens = _mm256_mulhi_epu16(twos, _mm256_set1_epi16(6554));
    const __m256i ones = _mm256_sub_epi16(twos, _mm256_mullo_epi16(tens, _mm256_set1_epi16(10)));
    return _mm256_or_si256(tens, _mm256_slli_epi16(ones, 8));
}

// By the low three bits of each index.
VECCONV_AVX2 inline __m128 look_up(const float* eight, __m128i index) {
    return _mm256_castps256_ps128(_mm256_permutevar8x32_ps(_mm256_loadu_ps(eight), _mm256_castsi128_si256(index)));
}

// The shortest forms of four values, times 10^12. False if one of them is not of a usual size.
VECCONV_AVX2 inline bool shortest_four(const float* values, __m256d& n) {
    constexpr int kNearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
    const __m256d exponent_bits = _mm256_set1_pd(std::numeric_limits<double>::infinity());
    const __m128 size = _mm_andnot_ps(_mm_set1_ps(-0.0f), _mm_loadu_ps(values));
    const __m128i bits = _mm_castps_si128(size);
    const __m128i i = _mm_andnot_si128(
        _mm_cmpeq_epi32(bits, _mm_setzero_si128()),
        _mm_sub_epi32(_mm_srli_epi32(bits, 23), _mm_set1_epi32(kFirstUsualExponent)));
    if (!_mm_testz_si128(i, _mm_set1_epi32(-static_cast<int>(kUsualExponents)))) return false;
    // Loading four doubles by index is slow here, so one table is looked up as floats.
    const __m256d to_twelve_places = _mm256_cvtps_pd(
        _mm_blendv_ps(look_up(kUsual.narrow, i), look_up(kUsual.narrow + 8, i), _mm_castsi128_ps(_mm_slli_epi32(i, 28))));
    const __m256d wide = _mm256_cvtps_pd(size), up = _mm256_div_pd(_mm256_set1_pd(1e12), to_twelve_places);
    const __m256d scaled = _mm256_mul_pd(wide, up);
    const __m256d half_gap = _mm256_mul_pd(times(_mm256_and_pd(wide, exponent_bits), 0x1p-24), up);
    const __m256d round = times(_mm256_round_pd(times(scaled, 0.1), kNearest), 10);
    const __m256d distance = _mm256_andnot_pd(_mm256_set1_pd(-0.0), _mm256_sub_pd(round, scaled));
    const __m256d close = _mm256_cmp_pd(distance, half_gap, _CMP_LT_OQ);
    n = _mm256_mul_pd(_mm256_blendv_pd(_mm256_round_pd(scaled, kNearest), round, close), to_twelve_places);
    return true;
}

struct PrintedPair {
    __m128i text[2];
    uint32_t kept;  // 16 bits for each: the digits that are not zero, and the first three bytes
};

// `digits` has 16 for each of two values, the first three of them zero.
VECCONV_AVX2 inline void lay_out(__m256i digits, PrintedPair& pair) {
    digits = _mm256_shuffle_epi8(digits, _mm256_broadcastsi128_si256(_mm_setr_epi8(
                                             3, 0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0, 0)));
    const __m256i zeros = _mm256_broadcastsi128_si256(_mm_insert_epi8(_mm_set1_epi8('0'), '.', 1));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(pair.text), _mm256_or_si256(digits, zeros));
    pair.kept = _mm256_movemask_epi8(_mm256_cmpgt_epi8(digits, _mm256_setzero_si256())) | 0x00070007;
}

template <int kHalf>
VECCONV_AVX2 inline char* store_value(const PrintedPair& pair, float value, char separator, char* out) {
    uint32_t bits;
    std::memcpy(&bits, &value, 4);
    *out = '-';
    out += bits >> 31;
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out), pair.text[kHalf]);
    out += 16 - _lzcnt_u32(kHalf ? pair.kept : pair.kept << 16);
    *out = separator;
    return out + 1;
}

VECCONV_AVX2 inline char* print_list_avx2(const float* values, size_t count, char separator, char* out) {
    constexpr size_t kGroups = 32;
    __m256d high[kGroups], low[kGroups];
    PrintedPair even[kGroups], odd[kGroups];
    while (count >= 4) {
        const size_t most = std::min(count / 4, kGroups);
        size_t groups = 0;
        while (groups < most && shortest_four(values + 4 * groups, low[groups])) ++groups;
        for (size_t i = 0; i < groups; ++i) {
            // The half keeps an exact multiple of 10^8 from being rounded to just below itself.
            high[i] = _mm256_floor_pd(times(_mm256_add_pd(low[i], _mm256_set1_pd(0.5)), 1e-8));
            low[i] = _mm256_sub_pd(low[i], times(high[i], 1e8));
        }
        for (size_t i = 0; i < groups; ++i) {
            const __m256i first = eight_digits(high[i]), last = eight_digits(low[i]);
            lay_out(_mm256_unpacklo_epi64(first, last), even[i]);
            lay_out(_mm256_unpackhi_epi64(first, last), odd[i]);
        }
        for (size_t i = 0; i < groups; ++i, values += 4, count -= 4) {
            out = store_value<0>(even[i], values[0], separator, out);
            out = store_value<0>(odd[i], values[1], separator, out);
            out = store_value<1>(even[i], values[2], separator, out);
            out = store_value<1>(odd[i], values[3], separator, out);
        }
        if (groups < most) {
            out = print_list_plain(values, 4, separator, out);
            values += 4, count -= 4;
        }
    }
    return print_list_plain(values, count, separator, out);
}

}  // namespace vecconv
