// Rows of CSV and TSV: the values are converted here, and the other cells lose their quotes.
#pragma once

#include "rows.h"

namespace vecconv {

struct CellLayout {
    char separator, point;
    size_t before, after;  // cells
    bool in_one_cell, exact;
};

// Past the quote that closes the cell which the one at `p` opens; null unless the cell ends there.
inline const char* quoted_end(const char* p, const char* end, char separator) {
    for (++p; (p = find(p, end, '"')) && ++p < end; ++p) {
        if (*p == '"') continue;
        const bool ends = *p == separator || *p == '\n' || (*p == '\r' && end - p > 1 && p[1] == '\n');
        return ends ? p : nullptr;
    }
    return nullptr;
}

struct CellCut {
    size_t end = 0, lines = 0, rows = 0;
};

// Two lines of a row that have room for a vector may be two rows between stray quotes.
inline bool has_two_long_lines(const char* p, const char* end, size_t long_line) {
    size_t count = 0;
    for (const char* stop; (stop = find(p, end, '\n')); p = stop + 1)
        count += static_cast<size_t>(stop - p) >= long_line;
    return count > 1;
}

// After the last row before any quote that opens a cell and does not close it.
inline CellCut cut_cells(std::string_view data, char separator, size_t long_line) {
    const char *const start = data.data(), *const end = start + data.size();
    const char *p = start, *line_end = find(p, end, '\n');
    CellCut cut;
    bool in_doubt = false;
    for (size_t lines = 0; line_end;) {
        const char* const quote = find(p, line_end, '"');
        if (!quote) {
            in_doubt |= lines > cut.lines && has_two_long_lines(start + cut.end, line_end + 1, long_line);
            cut = {static_cast<size_t>(line_end + 1 - start), lines + 1, cut.rows + 1};
            p = line_end + 1;
        } else if (quote > start && quote[-1] != separator && quote[-1] != '\n') {
            p = quote + 1;
        } else if (!(p = quoted_end(quote, end, separator))) {
            break;
        }
        for (; line_end && line_end < p; ++lines) line_end = find(line_end + 1, end, '\n');
    }
    if (in_doubt) cut.rows = cut.lines;
    return cut;
}

// The `count`th separator, or `end`. The compiler widens the counting of a block.
inline const char* nth_separator(const char* p, const char* end, char separator, size_t count) {
    for (; end - p >= 64; p += 64) {
        unsigned char found = 0;
        for (int i = 0; i < 64; ++i) found += p[i] == separator;
        if (found >= count) break;
        count -= found;
    }
    while (p < end && (*p != separator || --count)) ++p;
    return p;
}

// Takes one row apart at a time. Each method returns false if the row is unusual.
template <class T>
class CellReader {
public:
    CellReader(std::string_view data, CellLayout layout, size_t dim)
        : p_(data.data()), end_(p_ + data.size()), layout_(layout), dim_(dim),
          // To the parser, a TAB is a blank.
          parser_({layout.in_one_cell ? ',' : layout.separator == '\t' ? ' ' : layout.separator, layout.point,
                   layout.exact},
                  dim, end_),
          spaced_parser_({' ', layout.point, layout.exact}, dim, end_) {}

    const char* position() const { return p_; }

    bool read(T* out, std::string& cells) {
        const char* const start = p_;
        if (!(line_end_ = find(p_, end_, '\n'))) return false;
        const char* const first_line_end = line_end_;
        const size_t last = layout_.before + layout_.after;
        for (size_t cell = 0; cell <= last; ++cell) {
            if (cell && *p_++ != layout_.separator) return false;
            const bool is_read = cell != layout_.before ? other_cell(cells)
                                 : layout_.in_one_cell  ? list(out)
                                                        : values(out);
            if (!is_read) return false;
        }
        if (p_ != content_end()) return false;
        p_ = line_end_ + 1;
        return line_end_ == first_line_end || !has_two_long_lines(start, p_, 2 * dim_ - 1);
    }

private:
    const char* content_end() const { return line_end_ - (line_end_ > p_ && line_end_[-1] == '\r'); }

    // Moves to the end of the cell, and gives what is inside its quotes.
    bool next_cell(std::string_view& text) {
        const char* const start = p_;
        if (*start != '"') {
            const char* const stop = find(start, line_end_, layout_.separator);
            text = span(start, p_ = stop ? stop : content_end());
            return true;
        }
        if (!(p_ = quoted_end(start, end_, layout_.separator))) return false;
        text = span(start + 1, p_ - 1);
        return line_end_ >= p_ || (line_end_ = find(p_, end_, '\n')) != nullptr;
    }

    bool other_cell(std::string& cells) {
        const bool quoted = *p_ == '"';
        std::string_view text;
        if (!next_cell(text) || text.find('\0') != text.npos) return false;
        cells.append(quoted, '"').push_back('\0');
        for (size_t quote; quoted && (quote = text.find('"')) != text.npos; text.remove_prefix(quote + 2))
            cells.append(text.substr(0, quote + 1));
        cells.append(text).push_back('\0');
        return true;
    }

    bool list(T* out) {
        std::string_view text;
        if (!next_cell(text)) return false;
        if (text.size() > 1 && (text[0] == '[' || text[0] == '{') && text.back() == text[0] + 2)
            text = text.substr(1, text.size() - 2);  // ']' and '}' come two after
        ListParser<T>& parser = text.find(',') == text.npos ? spaced_parser_ : parser_;
        return parser.parse(text.data(), text.data() + text.size(), out);
    }

    bool values(T* out) {
        const char* const start = p_;
        const bool by_tabs = layout_.separator == '\t';
        p_ = content_end();
        if (layout_.after || by_tabs) p_ = nth_separator(start, p_, layout_.separator, dim_);
        if (by_tabs && (find(start, p_, ' ') || find(start, p_, '\r'))) return false;
        return parser_.parse(start, p_, out);
    }

    const char *p_, *const end_, *line_end_ = nullptr;
    const CellLayout layout_;
    const size_t dim_;
    ListParser<T> parser_, spaced_parser_;
};

template <class T>
Run read_cells(std::string_view data, Block<T> block, CellLayout layout) {
    CellReader<T> reader(data, layout, block.dim);
    Run run;
    for (; run.rows < block.rows; ++run.rows) {
        T* const out = block.values + run.rows * block.dim;
        if (const size_t before = run.keys.size(); !reader.read(out, run.keys)) {
            run.keys.resize(before);
            break;
        }
        run.ordinary &= all_ordinary<T>(out, block.dim);
        run.used = reader.position() - data.data();
    }
    return run;
}

}  // namespace vecconv
