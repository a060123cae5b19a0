// The search of print.h, eight values at a time. Each is laid out in 16 bytes, as a sign,
// d.dddddddddddd and the separator; one compress then drops unwanted signs and trailing zeros.
#pragma once

#include "../print.h"
#include "features.h"

namespace vecconv {

VECCONV_AVX512 inline __m512d look_up(const double* table, __m512i index) {
    return _mm512_permutex2var_pd(_mm512_loadu_pd(table), index, _mm512_loadu_pd(table + 8));
}

VECCONV_AVX512 inline __m512i eight_digits(__m512i n) {
    const __m512i high = _mm512_srli_epi64(_mm512_mul_epu32(n, _mm512_set1_epi64(109951163)), 40);
    const __m512i low = _mm512_sub_epi64(n, _mm512_mul_epu32(high, _mm512_set1_epi64(10000)));
    const __m512i fours = _mm512_or_si512(high, _mm512_slli_epi64(low, 32));
    const __m512i hundreds = _mm512_srli_epi16(_mm512_mulhi_epu16(fours, _mm512_set1_epi16(5243)), 3);
    const __m512i rest = _mm512_sub_epi16(fours, _mm512_mullo_epi16(hundreds, _mm512_set1_epi16(100)));
    const __m512i twos = _mm512_or_si512(hundreds, _mm512_slli_epi32(rest, 16));
    const __m512i tens = _mm512_mulhi_epu16(twos, _mm512_set1_epi16(6554));
    const __m512i ones = _mm512_sub_epi16(twos, _mm512_mullo_epi16(tens, _mm512_set1_epi16(10)));
    return _mm512_or_si512(tens, _mm512_slli_epi16(ones, 8));
}

// `digits` has 16 for each of four values, the first three of them zero.
VECCONV_AVX512 inline char* print_four(__m512i digits, unsigned negative, __m512i zeros, char* out) {
    constexpr uint64_t kEach = 0x0001000100010001;
    digits = _mm512_shuffle_epi8(digits, _mm512_broadcast_i32x4(_mm_setr_epi8(
                                             0, 3, 0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0)));
    uint64_t keep = _mm512_test_epi8_mask(digits, digits);
    keep |= keep >> 1 & 0x7FFF * kEach;
    keep |= keep >> 2 & 0x3FFF * kEach;
    keep |= keep >> 4 & 0x0FFF * kEach;
    keep |= keep >> 8 & 0x00FF * kEach;
    keep = (keep & ~kEach) | 0x800E * kEach | _pdep_u64(negative, kEach);
    _mm512_storeu_si512(out, _mm512_maskz_compress_epi8(keep, _mm512_or_si512(digits, zeros)));
    return out + _mm_popcnt_u64(keep);
}

// The shortest digits of eight values, as an integer that counts in twelve places. False unless
// all are of the usual size.
VECCONV_AVX512 inline bool shortest_eight(const float* values, __m512d& n) {
    const __m256i bits = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(values));
    const __m256i size = _mm256_and_si256(bits, _mm256_set1_epi32(0x7FFFFFFF));
    const __m512i i = _mm512_cvtepu32_epi64(
        _mm256_maskz_sub_epi32(_mm256_test_epi32_mask(size, size), _mm256_srli_epi32(size, 23),
                               _mm256_set1_epi32(kFirstUsualExponent)));
    if (_mm512_cmpge_epu64_mask(i, _mm512_set1_epi64(kUsualExponents))) return false;
    constexpr int kNearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
    const __m512d scaled = _mm512_cvtps_pd(_mm256_castsi256_ps(size)) * look_up(kUsual.up, i);
    const __m512d round = _mm512_roundscale_pd(scaled * 0.1, kNearest) * 10.0;
    const __mmask8 close = _mm512_cmp_pd_mask(_mm512_abs_pd(round - scaled),
                                              look_up(kUsual.half_gap, i), _CMP_LT_OQ);
    n = _mm512_mask_blend_pd(close, _mm512_roundscale_pd(scaled, kNearest), round) *
        look_up(kUsual.to_twelve_places, i);
    return true;
}

// Each stage goes over many groups before the next begins. In one loop, the steps of a group would
// wait for one another, and be too many for the processor to look past them.
VECCONV_AVX512 inline char* print_list_avx512(const float* values, size_t count, char separator,
                                              char* out) {
    const __m512i zeros = _mm512_broadcast_i32x4(_mm_setr_epi8(
        '-', '0', '.', '0', '0', '0', '0', '0', '0', '0', '0', '0', '0', '0', '0', separator));
    const __m512i first = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
    const __m512i second = _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15);
    constexpr size_t kMostGroups = 32;
    __m512d n[kMostGroups];
    __m512i high[kMostGroups], low[kMostGroups];
    while (count >= 8) {
        const size_t wanted = std::min(count / 8, kMostGroups);
        size_t groups = 0;
        while (groups < wanted && shortest_eight(values + 8 * groups, n[groups])) ++groups;
        for (size_t g = 0; g < groups; ++g) {
            // The half keeps an exact multiple of 10^8 from being rounded to just below itself.
            const __m512d top = _mm512_roundscale_pd((n[g] + 0.5) * 1e-8, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
            high[g] = _mm512_cvttpd_epi64(top);
            low[g] = _mm512_cvttpd_epi64(n[g] - top * 1e8);
        }
        for (size_t g = 0; g < groups; ++g) high[g] = eight_digits(high[g]), low[g] = eight_digits(low[g]);
        for (size_t g = 0; g < groups; ++g, values += 8, count -= 8) {
            const unsigned negative = _mm256_movemask_ps(_mm256_loadu_ps(values));
            out = print_four(_mm512_permutex2var_epi64(high[g], first, low[g]), negative, zeros, out);
            out = print_four(_mm512_permutex2var_epi64(high[g], second, low[g]), negative >> 4, zeros, out);
        }
        if (groups < wanted) out = print_list_plain(values, 8, separator, out), values += 8, count -= 8;
    }
    return print_list_plain(values, count, separator, out);
}

}  // namespace vecconv
