// Parses or prints rows of normal values a given number of times, for count_instructions.sh.
#include <random>

#include "rows.h"

int main(int, char** arguments) {
    using namespace vecconv;
    const std::string_view name = arguments[1], job = arguments[2];
    if ((processor = choose_processor(name))->name != name) return 1;
    constexpr size_t kCount = 768;
    std::vector<float> values(kCount);
    std::mt19937 random;
    std::normal_distribution<float> normal(0, 0.3f);
    for (float& value : values) value = normal(random);
    std::vector<char> text(kCount * kValueRoom + kPrintSlack);
    const char* const end = print_list(values.data(), kCount, ' ', text.data());
    ListParser<float> parser({' ', '.', true}, kCount, text.data() + text.size());
    for (int left = std::atoi(arguments[3]); left--;) {
        if (job == "print") print_list(values.data(), kCount, ' ', text.data());
        else if (!parser.parse(text.data(), end, values.data())) return 1;
    }
    return text[0] == 0;
}
