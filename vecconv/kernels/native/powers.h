// Powers of ten to 128 bits, and the long integers that they and the hardest roundings come from.
//
// The standard library's float conversions cannot serve: Apple's are missing from the versions
// of macOS that Python is built for.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "compiler.h"

namespace vecconv {

class LongInteger {
public:
    explicit LongInteger(uint64_t value) {
        for (; value; value >>= 32) words_.push_back(static_cast<uint32_t>(value));
    }

    void multiply_add(uint32_t factor, uint32_t addend = 0) {
        uint64_t carry = addend;
        for (uint32_t& word : words_) {
            carry += static_cast<uint64_t>(word) * factor;
            word = static_cast<uint32_t>(carry);
            carry >>= 32;
        }
        if (carry) words_.push_back(static_cast<uint32_t>(carry));
    }

    void times_power_of_five(int64_t exponent) {
        for (; exponent >= 13; exponent -= 13) multiply_add(1220703125);
        for (; exponent > 0; --exponent) multiply_add(5);
    }

    void times_power_of_two(int64_t exponent) {
        multiply_add(1u << exponent % 32);
        words_.insert(words_.begin(), static_cast<size_t>(exponent / 32), 0);
    }

    // Rounds down.
    void divide(uint32_t divisor) {
        uint64_t rest = 0;
        for (size_t i = words_.size(); i--; rest %= divisor) {
            rest = rest << 32 | words_[i];
            words_[i] = static_cast<uint32_t>(rest / divisor);
        }
        if (!words_.back()) words_.pop_back();
    }

    // Negative, zero or positive. Neither may be zero.
    int compare(const LongInteger& other) const {
        if (words_.size() != other.words_.size()) return words_.size() < other.words_.size() ? -1 : 1;
        const auto [own, theirs] = std::mismatch(words_.rbegin(), words_.rend(), other.words_.rbegin());
        return own == words_.rend() ? 0 : *own < *theirs ? -1 : 1;
    }

    // The 128 bits from the first one on. There must be more than that.
    Wide leading_bits() const {
        const auto top = words_.rbegin();
        const int shift = leading_zeros(top[0]) - 32;
        const auto word = [&](int i) { return (static_cast<uint64_t>(top[i]) << 32 | top[i + 1]) << shift >> 32; };
        return {word(0) << 32 | word(1), word(2) << 32 | word(3)};
    }

private:
    std::vector<uint32_t> words_;  // the lowest first
};

constexpr int kLowestWidePower = -342, kHighestWidePower = 324;

// The number of the highest bit of 10^exponent.
constexpr int binary_exponent(int exponent) { return exponent * 1741647 >> 19; }

// The leading bits of 10^exponent, rounded down.
inline const Wide& wide_power(int exponent) {
    static const std::vector<Wide> table = [] {
        std::vector<Wide> powers(kHighestWidePower - kLowestWidePower + 1);
        LongInteger rising(1), falling(1);
        rising.times_power_of_two(160);
        falling.times_power_of_two(1024);
        for (int n = 0; n <= kHighestWidePower; ++n, rising.multiply_add(5))
            powers[n - kLowestWidePower] = rising.leading_bits();
        for (int n = 0; n >= kLowestWidePower; --n, falling.divide(5))
            powers[n - kLowestWidePower] = falling.leading_bits();
        return powers;
    }();
    return table[exponent - kLowestWidePower];
}

// A float's or a double's magnitude is an integer times a power of two.
template <class T>
struct Binary {
    static constexpr int kFractionBits = sizeof(T) == 4 ? 23 : 52;
    static constexpr int kLowestExponent = sizeof(T) == 4 ? -149 : -1074;
    static constexpr uint64_t kOne = uint64_t{1} << kFractionBits;
    static constexpr uint64_t kInfinity = (sizeof(T) == 4 ? 0xFF : 0x7FF) * kOne;
    static constexpr uint64_t kSign = kInfinity + kOne;

    uint64_t integer;
    int exponent;

    explicit Binary(uint64_t magnitude) {
        const int steps = std::max(static_cast<int>(magnitude >> kFractionBits) - 1, 0);
        integer = magnitude - steps * kOne;
        exponent = kLowestExponent + steps;
    }

    static uint64_t bits_of(T value) {
        uint64_t bits = 0;
        std::memcpy(&bits, &value, sizeof(T));
        return bits;
    }
};

}  // namespace vecconv
