// Any decimal to the nearest float or double, in integers. A 64-bit product brackets it; only if
// a point of rounding lies in the bracket are all the digits held against that point.
#pragma once

#include <cstdlib>
#include <string_view>

#include "powers.h"

namespace vecconv {

inline bool is_digit(char c) { return static_cast<unsigned char>(c - '0') < 10; }

// digits * 10^exponent, where `cut` says that more digits followed.
struct Decimal {
    int64_t digits = 0, exponent = 0;
    bool cut = false;
};

// The magnitude nearest to integer * 2^exponent, for an integer of more than 60 bits.
template <class T>
uint64_t nearest_magnitude(uint64_t integer, int exponent) {
    using B = Binary<T>;
    const int dropped = std::max(63 - leading_zeros(integer) - B::kFractionBits, B::kLowestExponent - exponent);
    if (dropped >= 64) return 0;
    const uint64_t kept = integer >> dropped, rest = integer << (64 - dropped);
    const uint64_t steps = static_cast<uint64_t>(exponent + dropped - B::kLowestExponent);
    if (steps >= B::kInfinity / B::kOne) return B::kInfinity;
    return std::min(steps * B::kOne + kept + (rest > (uint64_t{1} << 63) - (kept & 1)), B::kInfinity);
}

// Whether the token's digits round to the magnitude after `below`.
template <class T>
bool rounds_up(std::string_view token, Decimal first, uint64_t below) {
    constexpr int kMostDigits = 800;  // a halfway point has 768 at most
    int64_t exponent = first.exponent;
    for (int64_t rest = first.digits; rest; rest /= 10) ++exponent;
    LongInteger value(0);
    int count = 0;
    bool more = false;
    for (const char c : token.substr(0, token.find_first_of("eE"))) {
        if (!is_digit(c) || (!count && c == '0')) continue;
        if (count < kMostDigits) value.multiply_add(10, c - '0'), ++count, --exponent;
        else more |= c != '0';
    }
    const Binary<T> lower(below);
    LongInteger halfway(2 * lower.integer + 1);
    (exponent < 0 ? halfway : value).times_power_of_five(std::abs(exponent));
    const int64_t twos = exponent - (lower.exponent - 1);
    (twos < 0 ? halfway : value).times_power_of_two(std::abs(twos));
    const int order = value.compare(halfway);
    return order > 0 || (order == 0 && (more || below & 1));
}

// Of an unsigned token that starts with these digits. It may be infinite.
template <class T>
uint64_t exact_magnitude(std::string_view token, Decimal first) {
    if (!first.digits || first.exponent < kLowestWidePower) return 0;
    if (first.exponent > kHighestWidePower) return Binary<T>::kInfinity;
    const int ten = static_cast<int>(first.exponent);
    const uint64_t least = first.digits, most = least + first.cut, power = wide_power(ten).high;
    const int shift = leading_zeros(most) - 1, two = binary_exponent(ten) + 1 - shift;
    // The power and the product are both rounded down, which together takes less than 2 off.
    const uint64_t below = nearest_magnitude<T>(multiply(least << shift, power).high, two);
    const uint64_t above = nearest_magnitude<T>(multiply(most << shift, power).high + 2, two);
    return below + (below != above && rounds_up<T>(token, first, below));
}

// digits * 10^exponent, for an exponent that keeps it a normal double; false if it cannot be sure.
// The leading 128 bits of the product are low by less than 2, which matters only beside a halfway point.
inline bool nearest_double(uint64_t digits, int exponent, bool negative, double& out) {
    uint64_t bits = 0;
    if (digits) {
        const int shift = leading_zeros(digits);
        const Wide& power = wide_power(exponent);
        const Wide product = multiply(digits << shift, power.high);
        const uint64_t low = product.low + multiply(digits << shift, power.low).high;
        const uint64_t high = product.high + (low < product.low), half = uint64_t{0x200} << (high >> 63);
        if (VECCONV_SELDOM(low + 1 <= 1) && ((high + (low & 1)) & (2 * half - 1)) == half) return false;
        // The last bit stands for all those after it, so that the conversion meets no tie.
        bits = Binary<double>::bits_of(static_cast<double>(static_cast<int64_t>(high >> 1 | 1)));
        bits += static_cast<uint64_t>(binary_exponent(exponent) + 2 - shift) * Binary<double>::kOne;
    }
    bits |= static_cast<uint64_t>(negative) << 63;
    std::memcpy(&out, &bits, 8);
    return true;
}

// The magnitude of inf, infinity, nan or nan(...), in any case; 0 for any other token.
template <class T>
uint64_t special_magnitude(std::string_view token) {
    const auto spells = [](std::string_view text, std::string_view word) {
        return std::equal(text.begin(), text.end(), word.begin(), word.end(),
                          [](char found, char wanted) { return (found | 0x20) == wanted; });
    };
    if (spells(token, "inf") || spells(token, "infinity")) return Binary<T>::kInfinity;
    if (!spells(token.substr(0, 3), "nan")) return 0;
    const auto is_word = [](char c) { return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); };
    const bool is_nan = token.size() == 3 || (token.size() > 4 && token[3] == '(' && token.back() == ')' &&
                                              std::all_of(token.begin() + 4, token.end() - 1, is_word));
    return is_nan ? Binary<T>::kInfinity + Binary<T>::kOne / 2 : 0;
}

}  // namespace vecconv
