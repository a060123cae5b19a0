// The processors that this build has a path for. One is chosen at run time.
#pragma once

#include "print.h"
#include "stages.h"
#if defined(VECCONV_X86)
#include "x86/processors.h"
#elif defined(VECCONV_ARM)
#include "arm/processors.h"
#endif

namespace vecconv {

inline bool anywhere() { return true; }

constexpr Processor kPlain{
    "plain", anywhere, nullptr, nullptr, nullptr, nullptr, nullptr, print_list_plain<float>, all_below_plain<float>};

// From the slowest to the fastest.
constexpr const Processor* kProcessors[] = {
    &kPlain,
#if defined(VECCONV_X86)
    &kAvx2,
#ifdef VECCONV_GNU
    &kAvx512,
#endif
#elif defined(VECCONV_ARM)
    &kNeon,
#endif
};

inline const Processor* processor = &kPlain;

// The one of this name if the machine has it, or else the fastest that it has.
inline const Processor* choose_processor(std::string_view name) {
    const Processor* best = &kPlain;
    for (const Processor* candidate : kProcessors) {
        if (candidate->is_here()) best = candidate;
        if (name == candidate->name) break;
    }
    return best;
}

}  // namespace vecconv
