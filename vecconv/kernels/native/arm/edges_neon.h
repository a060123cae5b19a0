// The first pass in NEON.
#pragma once

#include <arm_neon.h>

#include "../stages.h"

namespace vecconv {

inline uint8x16_t load_bytes(const char* p) { return vld1q_u8(reinterpret_cast<const uint8_t*>(p)); }

// Of bytes that are all ones or all zeros: one bit of each, in its place among eight.
inline uint8x16_t own_bits(uint8x16_t truths) {
    return vandq_u8(truths, vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201)));
}

// Four bits in each byte, for one more pairwise sum to complete.
inline uint8x16_t half_gathered(const uint8x16_t (&truths)[4]) {
    return vpaddq_u8(vpaddq_u8(own_bits(truths[0]), own_bits(truths[1])),
                     vpaddq_u8(own_bits(truths[2]), own_bits(truths[3])));
}

struct NeonBlocks {
    static ByteMasks classify(const char* p, char separator) {
        // Indexed by a byte's low four bits, this gives the byte back only if it is a blank.
        const uint8x16_t table = {' ', 0, 0, 0, 0, 0, 0, 0, 0, '\t', '\n', 0, 0, '\r', 0, 0};
        uint8x16_t blanks[4], separators[4];
        for (int i = 0; i < 4; ++i) {
            const uint8x16_t bytes = load_bytes(p + 16 * i);
            blanks[i] = vceqq_u8(bytes, vqtbl1q_u8(table, vandq_u8(bytes, vdupq_n_u8(15))));
            separators[i] = vceqq_u8(bytes, vdupq_n_u8(separator));
        }
        const uint64x2_t both = vreinterpretq_u64_u8(vpaddq_u8(half_gathered(blanks), half_gathered(separators)));
        return {vgetq_lane_u64(both, 0), vgetq_lane_u64(both, 1)};
    }

    // In fours, needed or not: the loop then nearly always runs as often as for the block before.
    static size_t store_positions(uint64_t bits, uint32_t first, uint32_t* to) {
        const size_t count = __builtin_popcountll(bits);
        for (size_t done = 0; done < count; done += 4)
            for (int i = 0; i < 4; ++i, bits &= bits - 1)
                to[done + i] = first + trailing_zeros(bits | uint64_t{1} << 63);
        return count;
    }
};

}  // namespace vecconv
