// Whether a float32 keeps the digits of the token that it is nearest to. It does if, printed to as
// many digits, it gives that token (either one of a tie), or the token is its shortest form, or
// float64 would have the same value.
#pragma once

#include <array>

#include "shortest.h"

namespace vecconv {

constexpr auto kPowersOfFive = [] {
    std::array<uint64_t, 28> powers{1};
    for (size_t i = 1; i < powers.size(); ++i) powers[i] = 5 * powers[i - 1];
    return powers;
}();

// The token is digits * 10^exponent, and its last digit is worth `unit` of those. `digits` may have
// wrapped around: the float is so near that the low 64 bits give the difference. False if in doubt.
inline bool surely_keeps_digits(float value, uint64_t digits, int64_t exponent, uint64_t unit) {
    if (exponent > 0 || exponent < -27) return false;
    const Binary<float> near(Binary<float>::bits_of(value) & ~Binary<float>::kSign);
    const int twos = near.exponent - static_cast<int>(exponent), up = std::max(twos, 0), down = up - twos;
    const uint64_t fives = kPowersOfFive[-exponent];
    if (down > 62 || up >= leading_zeros(fives)) return false;
    const uint64_t gap = fives << up;  // to the next float
    const uint64_t error = std::abs(static_cast<int64_t>(near.integer * gap - (digits << down)));
    return (2 * error + (uint64_t{1} << down) - 1) >> down <= unit || error < gap >> 31;
}

// The sign of 2 * value - halves * 10^exponent.
inline int compare_to_halves(Binary<float> value, int64_t halves, int64_t exponent) {
    LongInteger left(2 * value.integer), right(halves);
    (exponent < 0 ? left : right).times_power_of_five(std::abs(exponent));
    const int64_t twos = exponent - value.exponent;
    (twos < 0 ? left : right).times_power_of_two(std::abs(twos));
    return left.compare(right);
}

// The full rule, for an unsigned token that starts with these digits.
VECCONV_OUT_OF_LINE inline bool keeps_digits(float value, std::string_view token, Decimal first) {
    const uint64_t magnitude = Binary<float>::bits_of(value) & ~Binary<float>::kSign;
    const Binary<float> near(magnitude);
    const uint64_t wide = exact_magnitude<double>(token, first);
    if (!magnitude) return !wide;
    const int shift = leading_zeros(near.integer) - 1;
    if (wide == nearest_magnitude<double>(near.integer << shift, near.exponent - shift)) return true;
    if (first.cut) return false;  // its last digit is finer than float64
    Decimal shortest = shortest_decimal<float>(magnitude);
    for (; shortest.digits % 10 == 0; shortest.digits /= 10) ++shortest.exponent;
    if (shortest.digits == first.digits && shortest.exponent == first.exponent) return true;
    return compare_to_halves(near, 2 * first.digits - 1, first.exponent) >= 0 &&
           compare_to_halves(near, 2 * first.digits + 1, first.exponent) <= 0;
}

// For the vector paths, which count in 10^-14 and leave what is close to the limit to the above.
constexpr float kSureShare = 1 - 0x1p-20f;
// Half of the last digit, by the size of d.ddd.
constexpr float half_digit(int size) {
    double half = 0.5e16;
    for (int i = 0; i < size; ++i) half /= 10;
    return static_cast<float>(half) * kSureShare;
}
constexpr auto kHalfDigits = [] {
    std::array<float, 32> halves{};
    for (int size = 0; size < 32; ++size) halves[size] = half_digit(size);
    return halves;
}();
// Half of float64's step at least, for each 10^-6 of the value.
constexpr float kHalfWideStep = 1e8f * 0x1p-54f * kSureShare;
// The most that their arithmetic is off by, where the power of ten is exact and where it is not.
constexpr float kSlack = 1e-14f, kInexactSlack = 0.25f;

}  // namespace vecconv
