// The passes of edges_avx2.h and parse_avx2.h in wider vectors, for short tokens.
#pragma once

#include "edges_avx2.h"

namespace vecconv {

// Widens 16 offsets within a block to offsets within the list.
VECCONV_AVX512 inline void store_edges(uint32_t* to, __m128i offsets, uint32_t block) {
    _mm512_storeu_si512(to, _mm512_add_epi32(_mm512_cvtepu8_epi32(offsets),
                                             _mm512_set1_epi32(block)));
}

struct Avx512Blocks {
    VECCONV_AVX512 static ByteMasks classify(const char* p, char separator) {
        const __m512i block = _mm512_loadu_si512(p), table = _mm512_broadcast_i32x4(blank_table());
        return {_mm512_cmpeq_epi8_mask(block, _mm512_shuffle_epi8(table, block)),
                _mm512_cmpeq_epi8_mask(block, _mm512_set1_epi8(separator))};
    }

    VECCONV_AVX512 static size_t store_positions(uint64_t bits, uint32_t first, uint32_t* to) {
        const __m512i lanes = _mm512_setr_epi64(
            0x0706050403020100, 0x0F0E0D0C0B0A0908, 0x1716151413121110, 0x1F1E1D1C1B1A1918,
            0x2726252423222120, 0x2F2E2D2C2B2A2928, 0x3736353433323130, 0x3F3E3D3C3B3A3938);
        const __m512i offsets = _mm512_maskz_compress_epi8(bits, lanes);
        const size_t count = _mm_popcnt_u64(bits);
        store_edges(to, _mm512_castsi512_si128(offsets), first);
        store_edges(to + 16, _mm512_extracti32x4_epi32(offsets, 1), first);
        if (count > 32) {
            store_edges(to + 32, _mm512_extracti32x4_epi32(offsets, 2), first);
            store_edges(to + 48, _mm512_extracti32x4_epi32(offsets, 3), first);
        }
        return count;
    }
};

// 16 bytes from each of four tokens: every second one, starting with the one at `edge`.
VECCONV_AVX512 inline __m512i load_alternate(const char* text, const uint32_t* edge) {
    const auto at = [=](int i) { return reinterpret_cast<const __m128i*>(text + edge[4 * i]); };
    __m512i tokens = _mm512_castsi128_si512(_mm_loadu_si128(at(0)));
    tokens = _mm512_inserti32x4(tokens, _mm_loadu_si128(at(1)), 1);
    tokens = _mm512_inserti32x4(tokens, _mm_loadu_si128(at(2)), 2);
    return _mm512_inserti32x4(tokens, _mm_loadu_si128(at(3)), 3);
}

// Four tokens as groups of four digits, worth value * 10^14. `odd` marks bytes that do not fit.
VECCONV_AVX512 inline __m512i digit_groups(__m512i tokens, __m512i sizes, char point,
                                           uint64_t& odd) {
    // The point moves to the front, where it counts as a leading zero.
    const __m512i order = _mm512_broadcast_i32x4(
        _mm_setr_epi8(1, 0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 64));
    const __m512i zeros = _mm512_broadcast_i32x4(_mm_insert_epi8(_mm_set1_epi8('0'), point, 0));
    const __m512i highest = _mm512_broadcast_i32x4(_mm_insert_epi8(_mm_set1_epi8(9), 0, 0));
    const __mmask64 negative = _mm512_cmpeq_epi8_mask(
        _mm512_shuffle_epi8(tokens, _mm512_setzero_si512()), _mm512_set1_epi8('-'));
    const __m512i from = _mm512_mask_add_epi8(order, negative, order, _mm512_set1_epi8(1));
    const __m512i digits = _mm512_maskz_sub_epi8(_mm512_cmplt_epu8_mask(from, sizes),
                                                 _mm512_shuffle_epi8(tokens, from), zeros);
    odd = _mm512_cmpgt_epu8_mask(digits, highest);
    return _mm512_madd_epi16(_mm512_maddubs_epi16(digits, _mm512_set1_epi16(1 << 8 | 10)),
                             _mm512_set1_epi32(1 << 16 | 100));
}

// Converts the eight tokens at `edges`. Below 10, float32 keeps any six decimals, as tiny ones have.
template <bool kTiny>
VECCONV_AVX512 inline Doubts parse_eight_avx512(const char* text, const uint32_t* edges, char point, float* out) {
    const __m512i spans = _mm512_loadu_si512(edges);
    const __m512i sizes = _mm512_maskz_sub_epi32(0x5555, _mm512_srli_epi64(spans, 32), spans);
    const __m512i first = load_alternate(text, edges), second = load_alternate(text, edges + 2);
    uint64_t odd_first, odd_second;
    const __m512i groups = _mm512_packus_epi32(
        digit_groups(first, _mm512_shuffle_epi8(sizes, _mm512_set1_epi8(0)), point, odd_first),
        digit_groups(second, _mm512_shuffle_epi8(sizes, _mm512_set1_epi8(8)), point, odd_second));
    const __m512i halves = _mm512_madd_epi16(groups, _mm512_set1_epi32(1 << 16 | 10000));
    const __m512d digits = _mm512_cvtepi64_pd(_mm512_add_epi64(
        _mm512_mul_epu32(halves, _mm512_set1_epi64(100'000'000)), _mm512_srli_epi64(halves, 32)));
    const __m256 low = _mm512_cvtpd_ps(_mm512_mul_pd(digits, _mm512_set1_pd(1e-14 * kJustBelow)));
    const __m256 high = _mm512_cvtpd_ps(_mm512_mul_pd(digits, _mm512_set1_pd(1e-14 * kJustAbove)));
    const __mmask8 negative = _mm512_cmpeq_epi64_mask(
        _mm512_and_si512(_mm512_unpacklo_epi64(first, second), _mm512_set1_epi64(0xFF)),
        _mm512_set1_epi64('-'));
    _mm256_storeu_ps(out, _mm256_mask_or_ps(low, negative, low, _mm256_set1_ps(-0.0f)));

    const __m512i one = _mm512_set1_epi64(1);
    const __m512i after_first_digit =
        _mm512_sub_epi64(_mm512_mask_sub_epi64(sizes, negative, sizes, one), one);
    unsigned again = _mm512_cmpgt_epu64_mask(after_first_digit, _mm512_set1_epi64(kTiny ? 7 : 14)) |
                     _mm256_cmp_ps_mask(low, high, _CMP_NEQ_UQ);
    if (odd_first | odd_second) {
        const __m128i odd = _mm_unpacklo_epi16(_mm_cvtsi64_si128(odd_first),
                                               _mm_cvtsi64_si128(odd_second));
        again |= _mm_test_epi16_mask(odd, odd);
    }
    if constexpr (kTiny) return {again, 0};
    const __m512d error = _mm512_abs_pd(_mm512_fmsub_pd(_mm512_cvtps_pd(low), _mm512_set1_pd(1e14), digits));
    const __m512d allowed =
        _mm512_permutex2var_pd(_mm512_cvtps_pd(_mm256_loadu_ps(&kHalfDigits[1])), after_first_digit,
                               _mm512_cvtps_pd(_mm256_loadu_ps(&kHalfDigits[9])));
    return {again, _mm512_cmp_pd_mask(error, allowed, _CMP_GT_OQ)};
}

}  // namespace vecconv
