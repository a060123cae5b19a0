// The shared stages, compiled for AVX2 and for AVX-512.
#pragma once

#include "edges_avx2.h"
#include "parse_avx2.h"
#include "print_avx2.h"
#include "token_avx2.h"
#ifdef VECCONV_GNU
#include "parse_avx512.h"
#include "print_avx512.h"
#endif

namespace vecconv {

template <auto kStage, class... Arguments>
VECCONV_FLATTEN VECCONV_AVX2 bool with_avx2(Arguments... arguments) {
    return kStage(arguments...);
}

constexpr Processor kAvx2{
    "avx2",
    has_avx2,
    with_avx2<find_edges<Avx2Blocks>>,
    with_avx2<parse_tokens<Avx2Digits, 8, parse_tiny_avx2>>,
    with_avx2<parse_tokens<Avx2Digits, 8, parse_eight_avx2<kShort>>>,
    with_avx2<parse_tokens<Avx2Digits, 8, parse_eight_avx2<kLong>>>,
    with_avx2<parse_doubles<Avx2Digits>>,
    print_list_avx2,
    with_avx2<all_below_plain<float>>,
};

#ifdef VECCONV_GNU
template <auto kStage, class... Arguments>
VECCONV_FLATTEN VECCONV_AVX512 bool with_avx512(Arguments... arguments) {
    return kStage(arguments...);
}

constexpr Processor kAvx512{
    "avx512",
    has_avx512,
    with_avx512<find_edges<Avx512Blocks>>,
    with_avx512<parse_tokens<Avx2Digits, 8, parse_eight_avx512<true>>>,
    with_avx512<parse_tokens<Avx2Digits, 8, parse_eight_avx512<false>>>,
    kAvx2.parse_long,
    kAvx2.parse_doubles,
    print_list_avx512,
    kAvx2.all_below,
};
#endif

}  // namespace vecconv
