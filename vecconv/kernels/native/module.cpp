// The Python face of the kernel: buffers in, buffers out, the GIL released in between.
// ../interface.py documents each function.
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <deque>

#include "arithmetic.h"
#include "cells.h"
#include "hashes.h"
#include "objects.h"
#include "python_objects.h"
#include "shred.h"
#include "snappy.h"
#include "thrift.h"

namespace {

using namespace vecconv;

PyObject* to_python(const Run& run) {
    return Py_BuildValue("nny#O", Py_ssize_t(run.rows), Py_ssize_t(run.used), run.keys.data(),
                         Py_ssize_t(run.keys.size()), run.ordinary ? Py_True : Py_False);
}

template <class Cutter>
PyObject* cut_with(PyObject* text, Cutter cutter) {
    const Buffer data(text, PyBUF_SIMPLE);
    const Cut cut = without_gil([&] { return cutter(data.bytes()); });
    return Py_BuildValue("nn", Py_ssize_t(cut.end), Py_ssize_t(cut.units));
}

template <class Reader>
PyObject* run_with(PyObject* text, PyObject* array, Reader reader) {
    const Buffer data(text, PyBUF_SIMPLE), out(array, kOutArray);
    const auto read = [&](auto block) { return without_gil([&] { return reader(data.bytes(), block); }); };
    return to_python(out.holds<double>() ? read(out.block<double>()) : read(out.block<float>()));
}

template <class Locate>
PyObject* text_run(PyObject* text, PyObject* array, size_t longest_key, Syntax syntax,
                   Locate locate) {
    return run_with(text, array, [&](std::string_view data, auto block) {
        return read_text_run(data, block, longest_key, syntax, locate);
    });
}

PyObject* py_cut_lines(PyObject* args) {
    PyObject* text;
    require(PyArg_ParseTuple(args, "O", &text));
    return cut_with(text, cut_lines);
}

PyObject* py_cut_json(PyObject* args) {
    PyObject* text;
    require(PyArg_ParseTuple(args, "O", &text));
    return cut_with(text, cut_json);
}

PyObject* py_cut_records(PyObject* args) {
    PyObject* bytes;
    int style;
    Py_ssize_t dim;
    require(PyArg_ParseTuple(args, "Oin", &bytes, &style, &dim));
    if (dim < 1) throw std::invalid_argument("a record has at least one value");
    return cut_with(bytes, [=](auto data) { return cut_records(data, style, dim * sizeof(float)); });
}

PyObject* py_cut_cells(PyObject* args) {
    PyObject* text;
    char separator;
    Py_ssize_t long_line;
    require(PyArg_ParseTuple(args, "Ocn", &text, &separator, &long_line));
    const Buffer data(text, PyBUF_SIMPLE);
    const CellCut cut = without_gil([&] { return cut_cells(data.bytes(), separator, long_line); });
    return Py_BuildValue("nnn", Py_ssize_t(cut.end), Py_ssize_t(cut.lines), Py_ssize_t(cut.rows));
}

PyObject* py_find_objects(PyObject* args) {
    PyObject* text;
    Py_ssize_t at, most;
    require(PyArg_ParseTuple(args, "Onn", &text, &at, &most));
    const Buffer data(text, PyBUF_SIMPLE);
    const auto places = without_gil([&] { return find_objects(data.bytes(), at, most); });
    return tuple_of(places.size() / 2, [&](size_t i) {
        return owned(Py_BuildValue("nn", Py_ssize_t(places[2 * i]), Py_ssize_t(places[2 * i + 1])));
    }).release();
}

PyObject* py_find_entry_ends(PyObject* args) {
    PyObject* text;
    Py_ssize_t opened;
    int quoted;
    require(PyArg_ParseTuple(args, "Onp", &text, &opened, &quoted));
    std::ptrdiff_t depth = opened;
    bool in_string = quoted != 0;
    const auto ends = find_entry_ends(Buffer(text, PyBUF_SIMPLE).bytes(), depth, in_string);
    const Owned places = tuple_of(ends.size(), [&](size_t i) { return owned(PyLong_FromSize_t(ends[i])); });
    return Py_BuildValue("OnO", places.get(), Py_ssize_t(depth), in_string ? Py_True : Py_False);
}

PyObject* py_has_long_number(PyObject* args) {
    PyObject* text;
    require(PyArg_ParseTuple(args, "O", &text));
    return PyBool_FromLong(has_long_number(Buffer(text, PyBUF_SIMPLE).bytes()));
}

PyObject* py_cut_snappy(PyObject* args) {
    PyObject* packed;
    Py_ssize_t most;
    require(PyArg_ParseTuple(args, "On", &packed, &most));
    return cut_with(packed, [&](std::string_view data) { return cut_snappy(data, size_t(most)); });
}

PyObject* py_read_thrift(PyObject* args) {
    PyObject* bytes;
    Py_ssize_t at, until;
    require(PyArg_ParseTuple(args, "Onn", &bytes, &at, &until));
    const Buffer data(bytes, PyBUF_SIMPLE);
    Thrift reader{data.bytes(), size_t(at)};
    const Owned fields = reader.fields(uint64_t(until));
    return Py_BuildValue("On", fields.get(), Py_ssize_t(reader.at));
}

PyObject* py_hash_keys(PyObject* args) {
    PyObject* text;
    char key_end;
    unsigned long long seed;
    require(PyArg_ParseTuple(args, "OcK", &text, &key_end, &seed));
    const Buffer data(text, PyBUF_SIMPLE);
    const auto hashes = without_gil([&] { return hash_keys(data.bytes(), key_end, seed); });
    return PyBytes_FromStringAndSize(reinterpret_cast<const char*>(hashes.data()),
                                     Py_ssize_t(hashes.size() * sizeof(uint64_t)));
}

PyObject* py_parse_values(PyObject* args) {
    PyObject *text, *array;
    Syntax syntax{};
    int exact = 0;
    require(PyArg_ParseTuple(args, "OOcc|p", &text, &array, &syntax.separator, &syntax.point, &exact));
    syntax.exact = exact != 0;
    const Buffer data(text, PyBUF_SIMPLE), out(array, kOutArray);
    const auto parse = [&](auto* values) {
        using T = std::remove_pointer_t<decltype(values)>;
        if (!out.holds<T>() || out.bytes().empty())
            throw std::invalid_argument("expected an array of float32 or float64");
        const char* const end = data.data() + data.bytes().size();
        ListParser<T> parser(syntax, out.bytes().size() / sizeof(T), end);
        // For a single row, handing the GIL over would take longer than the work.
        const auto work = [&] { return parser.parse(data.data(), end, values); };
        return data.bytes().size() < 65536 ? work() : without_gil(work);
    };
    return PyBool_FromLong(out.holds<double>() ? parse(reinterpret_cast<double*>(out.data()))
                                               : parse(reinterpret_cast<float*>(out.data())));
}

PyObject* py_read_text_lines(PyObject* args) {
    PyObject *text, *array;
    Py_ssize_t longest_key;
    const char* key_end;
    Syntax syntax{};
    int exact = 0;
    require(PyArg_ParseTuple(args, "OOnycc|p", &text, &array, &longest_key, &key_end,
                             &syntax.separator, &syntax.point, &exact));
    syntax.exact = exact != 0;
    return text_run(text, array, longest_key, syntax,
                    [=](const char* p, const char* end) { return text_line(p, end, *key_end); });
}

template <Row (*locate)(const char*, const char*)>
PyObject* py_read_json(PyObject* args) {
    PyObject *text, *array;
    Py_ssize_t longest_key;
    int exact = 0;
    require(PyArg_ParseTuple(args, "OOn|p", &text, &array, &longest_key, &exact));
    return text_run(text, array, longest_key, {',', '.', exact != 0}, locate);
}

PyObject* py_read_records(PyObject* args) {
    PyObject *bytes, *array;
    Py_ssize_t longest_key;
    int style;
    require(PyArg_ParseTuple(args, "OOni", &bytes, &array, &longest_key, &style));
    const Buffer data(bytes, PyBUF_SIMPLE), out(array, kOutArray);
    const auto block = out.block<float>();
    return to_python(
        without_gil([&] { return read_binary_run(data.bytes(), block, longest_key, style); }));
}

// The tuple keeps its bytes alive and unchanged while the GIL is away.
std::vector<std::string_view> byte_strings(PyObject* tuple, size_t count, size_t& total) {
    std::vector<std::string_view> strings;
    for (size_t i = 0; i < count; ++i) {
        PyObject* const item = PyTuple_GetItem(tuple, i);
        char* data;
        Py_ssize_t size;
        require(item && PyBytes_AsStringAndSize(item, &data, &size) == 0);
        strings.emplace_back(data, size);
        total += size;
    }
    return strings;
}

PyObject* py_sift_hashes(PyObject* args) {
    PyObject *tuple, *array;
    require(PyArg_ParseTuple(args, "O!O", &PyTuple_Type, &tuple, &array));
    size_t size = 0;
    const auto blocks = byte_strings(tuple, PyTuple_Size(tuple), size);
    const Buffer out(array, kOutArray);
    if (out.bytes().size() < size) throw std::invalid_argument("the output buffer is too small");
    return PyLong_FromSize_t(without_gil([&] { return sift_hashes(blocks, size / 8, out.data()); }));
}

PyObject* py_read_objects(PyObject* args) {
    PyObject *text, *array, *names;
    int by_lines, exact = 0, packed = 0;
    require(PyArg_ParseTuple(args, "OOO!p|pp", &text, &array, &PyTuple_Type, &names, &by_lines, &exact, &packed));
    size_t size = 0;
    const Names path = byte_strings(names, PyTuple_Size(names), size);
    if (path.empty() || path.back() == kOnlyItem) throw std::invalid_argument("a path ends in a name");
    return run_with(text, array, [&](std::string_view data, auto block) {
        return read_objects(data, block, path, by_lines != 0, exact != 0, packed != 0);
    });
}

PyObject* py_read_cells(PyObject* args) {
    PyObject *text, *array;
    char separator, point;
    Py_ssize_t before, after;
    int in_one_cell, exact = 0;
    require(PyArg_ParseTuple(args, "OO(ccnnp)|p", &text, &array, &separator, &point, &before, &after,
                             &in_one_cell, &exact));
    if (before < 0 || after < 0 || std::strchr("\"\r\n", separator))
        throw std::invalid_argument("no row has such cells");
    const CellLayout layout{separator, point, size_t(before), size_t(after), in_one_cell != 0, exact != 0};
    return run_with(text, array,
                    [&](std::string_view data, auto block) { return read_cells(data, block, layout); });
}

PyObject* py_decode_cells(PyObject* args) {
    PyObject* text;
    const char* errors;
    require(PyArg_ParseTuple(args, "Os", &text, &errors));
    const Buffer data(text, PyBUF_SIMPLE);
    Owned cells = owned(PyList_New(0));
    for (size_t start = 0, end; (end = data.bytes().find('\0', start)) != std::string_view::npos; start = end + 1) {
        const Owned cell = owned(PyUnicode_DecodeUTF8(data.data() + start, Py_ssize_t(end - start), errors));
        require(PyList_Append(cells.get(), cell.get()) == 0);
    }
    return cells.release();
}

PyObject* py_print_rows(PyObject* args) {
    PyObject *array, *head_tuple, *tail_tuple, *target;
    char separator;
    require(PyArg_ParseTuple(args, "OOOcO", &array, &head_tuple, &tail_tuple, &separator, &target));
    const Buffer vectors(array, kArray), out(target, PyBUF_WRITABLE);
    const auto print = [&](auto block) {
        size_t room = block.rows * block.dim * kValueRoom + kPrintSlack;
        const auto heads = byte_strings(head_tuple, block.rows, room);
        const auto tails = byte_strings(tail_tuple, block.rows, room);
        if (out.bytes().size() < room) throw std::invalid_argument("the output buffer is too small");
        return without_gil([&] {
            char* p = out.data();
            for (size_t row = 0; row < block.rows; ++row) {
                p = std::copy(heads[row].begin(), heads[row].end(), p);
                p = print_list(block.values + row * block.dim, block.dim, separator, p) - 1;
                p = std::copy(tails[row].begin(), tails[row].end(), p);
            }
            return p - out.data();
        });
    };
    if (vectors.holds<int64_t>()) return PyLong_FromSsize_t(print(vectors.block<int64_t>()));
    if (vectors.holds<double>()) return PyLong_FromSsize_t(print(vectors.block<double>()));
    return PyLong_FromSsize_t(print(vectors.block<float>()));
}

// `held` keeps the buffers as they are while the GIL is away.
Shredded shredded_from(PyObject* tuple, std::deque<Buffer>& held, int depth = 0) {
    PyObject *name, *children, *valid, *ends, *data;
    int kind;
    if (!PyTuple_Check(tuple) || depth > kDeepest) throw std::invalid_argument("expected a column");
    require(PyArg_ParseTuple(tuple, "iOO!OOO", &kind, &name, &PyTuple_Type, &children, &valid, &ends, &data));
    const auto view = [&](PyObject* object) { return held.emplace_back(object, PyBUF_SIMPLE).bytes(); };
    Shredded column{kind, view(name), {}, view(valid), view(ends), view(data)};
    for (Py_ssize_t i = 0; i < PyTuple_Size(children); ++i)
        column.children.push_back(shredded_from(PyTuple_GetItem(children, i), held, depth + 1));
    if (!column.is_consistent()) throw std::invalid_argument("the column's parts do not agree");
    return column;
}

PyObject* py_shred_cells(PyObject* args) {
    PyObject *cells, *like;
    require(PyArg_ParseTuple(args, "O!O", &PyList_Type, &cells, &like));
    std::deque<Buffer> held;
    Shredder shredder(shredded_from(like, held));
    return shredder.add_each(cells) ? shredder.result().release() : Py_NewRef(Py_None);
}

PyObject* py_print_cells(PyObject* args) {
    PyObject* tuple;
    require(PyArg_ParseTuple(args, "O", &tuple));
    std::deque<Buffer> held;
    const Shredded column = shredded_from(tuple, held);
    std::string text;
    std::vector<size_t> ends{0};
    const bool is_printed = without_gil([&] {
        text.reserve(column.data.size() * 9 / 8);
        for (size_t row = 0; row < column.valid.size(); ++row) {
            if (!print_cell(column, row, text)) return false;
            ends.push_back(text.size());
        }
        return true;
    });
    const auto cell = [&](size_t row) { return bytes_of({text.data() + ends[row], ends[row + 1] - ends[row]}); };
    return is_printed ? tuple_of(ends.size() - 1, cell).release() : Py_NewRef(Py_None);
}

PyObject* py_all_finite(PyObject* args) {
    PyObject* array;
    require(PyArg_ParseTuple(args, "O", &array));
    const Buffer values(array, PyBUF_SIMPLE);
    return PyBool_FromLong(
        without_gil([&] { return processor->all_below(values.data(), values.bytes().size() / 4, FLT_MAX_EXP); }));
}

PyObject* py_round_rows(PyObject* args) {
    PyObject *array, *column, *target;
    require(PyArg_ParseTuple(args, "OOO", &array, &column, &target));
    const Buffer values(array, kArray), divisors(column, kArray), out(target, kOutArray);
    const auto rows = values.block<float>();
    const auto by = divisors.block<double>();
    const size_t size = out.bytes().size(), count = rows.rows * rows.dim;
    if (by.rows != rows.rows) throw std::invalid_argument("expected a divisor for each row");
    return PyFloat_FromDouble(without_gil([&] {
        if (size == count) return round_rows<to_steps>(rows, by.values, reinterpret_cast<int8_t*>(out.data()));
        if (size == 2 * count) return round_rows<to_halves>(rows, by.values, reinterpret_cast<uint16_t*>(out.data()));
        if (size == 4 * count) return round_rows<to_quotients>(rows, by.values, out.block<float>().values);
        throw std::invalid_argument("the output has another size");
    }));
}

PyObject* py_multiply_rows(PyObject* args) {
    PyObject *array, *line, *target;
    require(PyArg_ParseTuple(args, "OOO", &array, &line, &target));
    const Buffer values(array, kArray), wanted(line, kArray), result(target, kOutArray);
    const auto rows = values.block<float>(), query = wanted.block<float>(), out = result.block<float>();
    if (query.rows != 1 || query.dim != rows.dim || out.rows != rows.rows || out.dim != 2)
        throw std::invalid_argument("the shapes do not agree");
    const auto multiply = [=] {
        for (size_t row = 0; row < rows.rows; ++row)
            multiply_row(rows.values + row * rows.dim, query.values, rows.dim, out.values + 2 * row);
    };
    without_gil([&] { widened(multiply); });
    return Py_NewRef(Py_None);
}

PyObject* py_use_processor(PyObject* args) {
    const char* name;
    require(PyArg_ParseTuple(args, "s", &name));
    processor = choose_processor(name);
    return PyUnicode_FromString(processor->name);
}

template <PyObject* (*function)(PyObject*)>
PyObject* guarded(PyObject*, PyObject* args) {
    try {
        return function(args);
    } catch (const PythonError&) {
    } catch (const DigitsLost&) {
        const Owned errors(PyImport_ImportModule("vecconv.core.errors"));
        const Owned error(errors ? PyObject_GetAttrString(errors.get(), "DigitsLost") : nullptr);
        if (error) PyErr_SetNone(error.get());
    } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
    } catch (const std::exception& error) {
        PyErr_SetString(PyExc_ValueError, error.what());
    }
    return nullptr;
}

PyMethodDef methods[] = {
    {"cut_lines", guarded<py_cut_lines>, METH_VARARGS, nullptr},
    {"cut_json", guarded<py_cut_json>, METH_VARARGS, nullptr},
    {"cut_records", guarded<py_cut_records>, METH_VARARGS, nullptr},
    {"cut_cells", guarded<py_cut_cells>, METH_VARARGS, nullptr},
    {"cut_snappy", guarded<py_cut_snappy>, METH_VARARGS, nullptr},
    {"read_thrift", guarded<py_read_thrift>, METH_VARARGS, nullptr},
    {"find_objects", guarded<py_find_objects>, METH_VARARGS, nullptr},
    {"find_entry_ends", guarded<py_find_entry_ends>, METH_VARARGS, nullptr},
    {"has_long_number", guarded<py_has_long_number>, METH_VARARGS, nullptr},
    {"hash_keys", guarded<py_hash_keys>, METH_VARARGS, nullptr},
    {"sift_hashes", guarded<py_sift_hashes>, METH_VARARGS, nullptr},
    {"parse_values", guarded<py_parse_values>, METH_VARARGS, nullptr},
    {"read_text_lines", guarded<py_read_text_lines>, METH_VARARGS, nullptr},
    {"read_json_lines", guarded<py_read_json<json_line>>, METH_VARARGS, nullptr},
    {"read_json_members", guarded<py_read_json<json_member>>, METH_VARARGS, nullptr},
    {"read_records", guarded<py_read_records>, METH_VARARGS, nullptr},
    {"read_objects", guarded<py_read_objects>, METH_VARARGS, nullptr},
    {"read_cells", guarded<py_read_cells>, METH_VARARGS, nullptr},
    {"decode_cells", guarded<py_decode_cells>, METH_VARARGS, nullptr},
    {"print_rows", guarded<py_print_rows>, METH_VARARGS, nullptr},
    {"shred_cells", guarded<py_shred_cells>, METH_VARARGS, nullptr},
    {"print_cells", guarded<py_print_cells>, METH_VARARGS, nullptr},
    {"all_finite", guarded<py_all_finite>, METH_VARARGS, nullptr},
    {"round_rows", guarded<py_round_rows>, METH_VARARGS, nullptr},
    {"multiply_rows", guarded<py_multiply_rows>, METH_VARARGS, nullptr},
    {"use_processor", guarded<py_use_processor>, METH_VARARGS, nullptr},
    {nullptr, nullptr, 0, nullptr}};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", nullptr, -1, methods,
                          nullptr,               nullptr,   nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit__native() { return PyModule_Create(&definition); }
