// The shortest decimal that reads back as a given float or double, and of those the closest.
//
// The method is Giulietti's Schubfach. Scaled by the right power of ten, the values that round to
// this one span 1 to 10, so they hold one multiple of ten at most, and one or more integers.
#pragma once

#include "exact.h"

namespace vecconv {

// Of a magnitude that is finite and not zero. Its digits may end in zeros.
template <class T>
Decimal shortest_decimal(uint64_t magnitude) {
    const Binary<T> value(magnitude);
    // Below a power of two, the neighbour is half as far away.
    const bool lopsided = value.integer == Binary<T>::kOne && value.exponent > Binary<T>::kLowestExponent;
    const int ten = (value.exponent * 1262611 - (lopsided ? 524031 : 0)) >> 22;  // log10 of the span
    const Wide power = wide_power(-ten);
    // In quarters, and odd if anything was rounded off, so that comparisons with even numbers hold.
    const auto scaled = [&](uint64_t quarters) {
        quarters <<= value.exponent + binary_exponent(-ten) + 1;
        const Wide high = multiply(power.high, quarters);
        const uint64_t fraction = high.low + multiply(power.low + 1, quarters).high;
        return (high.high + (fraction < high.low)) | (fraction > 1);
    };
    const uint64_t odd = value.integer & 1, middle = scaled(4 * value.integer);
    const uint64_t least = scaled(4 * value.integer - 2 + lopsided) + odd;
    const uint64_t most = scaled(4 * value.integer + 2) - odd;

    const uint64_t whole = middle / 4, tens = whole / 10 * 10;
    if (whole >= 10 && least <= 4 * tens) return {static_cast<int64_t>(tens), ten};
    if (whole >= 10 && 4 * tens + 40 <= most) return {static_cast<int64_t>(tens + 10), ten};
    const bool nearer_above = middle % 4 + (whole & 1) > 2;
    const bool up = 4 * whole < least || (4 * whole + 4 <= most && nearer_above);
    return {static_cast<int64_t>(whole + up), ten};
}

}  // namespace vecconv
