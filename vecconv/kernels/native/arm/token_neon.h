// The digits of one token, for those that the four-at-a-time path hands back.
#pragma once

#include "edges_neon.h"

namespace vecconv {

// A byte for each two digits, of `a` and then of `b`.
inline uint8x16_t join_digits(uint8x16_t a, uint8x16_t b) {
    return vmlaq_u8(vuzp2q_u8(a, b), vuzp1q_u8(a, b), vdupq_n_u8(10));
}

struct NeonDigits {
    static uint32_t others(const char* p) {
        const auto bits = [](const char* at) {
            return own_bits(vcgtq_u8(vsubq_u8(load_bytes(at), vdupq_n_u8('0')), vdupq_n_u8(9)));
        };
        uint8x16_t sums = vpaddq_u8(bits(p), bits(p + 16));
        sums = vpaddq_u8(sums, sums);
        return vgetq_lane_u32(vreinterpretq_u32_u8(vpaddq_u8(sums, sums)), 0);
    }

    // As an integer, padded on the right with zeros.
    static int64_t leading(const char* p, int before_point, int count) {
        const uint8x16_t lane = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        uint8x16_t digits = vbslq_u8(vcltq_u8(lane, vdupq_n_u8(before_point)), load_bytes(p), load_bytes(p + 1));
        digits = vandq_u8(vsubq_u8(digits, vdupq_n_u8('0')), vcltq_u8(lane, vdupq_n_u8(count)));
        const uint8x8_t twos = vget_low_u8(join_digits(digits, digits));
        const uint32x4_t fours = vpaddlq_u16(vmull_u8(twos, vreinterpret_u8_u16(vdup_n_u16(1 << 8 | 100))));
        const uint64x2_t eights = vpaddlq_u32(vmulq_u32(fours, uint32x4_t{10000, 1, 10000, 1}));
        return vgetq_lane_u64(eights, 0) * 100'000'000 + vgetq_lane_u64(eights, 1);
    }
};

}  // namespace vecconv
