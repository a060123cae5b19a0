// The digits of one token, for those that the eight-at-a-time paths hand back.
#pragma once

#include "edges_avx2.h"

namespace vecconv {

struct Avx2Digits {
    VECCONV_AVX2 static uint32_t others(const char* p) {
        const __m256i values = _mm256_sub_epi8(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(p)),
                                               _mm256_set1_epi8('0'));
        return ~static_cast<uint32_t>(equal_bits(values, _mm256_min_epu8(values, _mm256_set1_epi8(9))));
    }

    // As an integer, padded on the right with zeros.
    VECCONV_AVX2 static int64_t leading(const char* p, int before_point, int count) {
        const __m128i lane = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        __m128i digits = _mm_blendv_epi8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(p + 1)),
                                         _mm_loadu_si128(reinterpret_cast<const __m128i*>(p)),
                                         _mm_cmpgt_epi8(_mm_set1_epi8(static_cast<char>(before_point)), lane));
        digits = _mm_and_si128(_mm_sub_epi8(digits, _mm_set1_epi8('0')),
                               _mm_cmpgt_epi8(_mm_set1_epi8(static_cast<char>(count)), lane));
        const __m128i twos = _mm_maddubs_epi16(digits, _mm_set1_epi16(1 << 8 | 10));
        const __m128i fours = _mm_madd_epi16(twos, _mm_set1_epi32(1 << 16 | 100));
        const int64_t eights = _mm_cvtsi128_si64(
            _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10000)));
        return (eights & 0xFFFFFFFF) * 100'000'000 + (eights >> 32);
    }
};

}  // namespace vecconv
