// The shared stages, compiled for NEON, which every 64-bit ARM processor has.
#pragma once

#include "edges_neon.h"
#include "parse_neon.h"
#include "print_neon.h"
#include "token_neon.h"

namespace vecconv {

template <auto kStage, class... Arguments>
VECCONV_FLATTEN bool inlined(Arguments... arguments) {
    return kStage(arguments...);
}

constexpr Processor kNeon{
    "neon",
    [] { return true; },
    inlined<find_edges<NeonBlocks>>,
    inlined<parse_tokens<NeonDigits, 4, parse_four_neon<kShort>>>,
    inlined<parse_tokens<NeonDigits, 4, parse_four_neon<kShort>>>,
    inlined<parse_tokens<NeonDigits, 4, parse_four_neon<kLong>>>,
    inlined<parse_doubles<NeonDigits>>,
    print_list_neon,
    all_below_plain<float>,
};

}  // namespace vecconv
