// Python's cells into the buffers of shredded.h. Only exact types are taken, so no Python code
// runs meanwhile, and no list or dict can change.
#pragma once

#include "python_objects.h"
#include "shredded.h"

namespace vecconv {

// Each method returns false for a cell that does not fit.
class Shredder {
public:
    explicit Shredder(const Shredded& like) : kind_(like.kind), name_(like.name) {
        for (const Shredded& child : like.children) children_.emplace_back(child);
    }

    bool add_each(PyObject* list) {
        for (Py_ssize_t i = 0, count = PyList_Size(list); i < count; ++i)
            if (!add(PyList_GetItem(list, i))) return false;
        return true;
    }

    Owned result() const {
        const Owned children = tuple_of(children_.size(), [&](size_t i) { return children_[i].result(); });
        return owned(Py_BuildValue("iOOOOO", kind_, bytes_of(name_).get(), children.get(),
                                   bytes_of(valid_).get(), bytes_of(ends_).get(), bytes_of(data_).get()));
    }

private:
    bool add(PyObject* cell) {
        const bool is_null = cell == Py_None;
        valid_.push_back(!is_null);
        switch (kind_) {
            case kBoolean: data_.push_back(cell == Py_True); return is_null || PyBool_Check(cell);
            case kInteger: return is_null ? append(data_, int64_t{0}) : add_whole<int64_t>(cell, INT64_MAX);
            case kDouble:
                if (PyFloat_CheckExact(cell)) return append(data_, PyFloat_AsDouble(cell));
                return is_null ? append(data_, 0.0) : add_whole<double>(cell, int64_t{1} << 53);
            case kText: return (is_null || add_text(cell)) && append(ends_, uint64_t{data_.size()});
            case kList:
                if (!is_null && !(PyList_CheckExact(cell) && children_[0].add_each(cell))) return false;
                return append(ends_, uint64_t{children_[0].valid_.size()});
            case kObject:
                if (!is_null && !(PyDict_CheckExact(cell) && add_members(cell))) return false;
                for (Shredder& field : children_)
                    if (field.valid_.size() < valid_.size()) field.add(Py_None);
                return true;
            default: return is_null;
        }
    }

    template <class T>
    static bool append(std::string& buffer, T value) {
        buffer.append(reinterpret_cast<const char*>(&value), sizeof value);
        return true;
    }

    template <class T>
    bool add_whole(PyObject* cell, int64_t limit) {
        if (!PyLong_CheckExact(cell)) return false;
        int overflow;
        const int64_t value = PyLong_AsLongLongAndOverflow(cell, &overflow);
        return !overflow && -limit <= value && value <= limit && append(data_, static_cast<T>(value));
    }

    // A copy: the UTF-8 that Python lends would stay with the string, and may double its memory.
    bool add_text(PyObject* cell) {
        if (!PyUnicode_CheckExact(cell)) return false;
        const Owned raw(PyUnicode_AsUTF8String(cell));
        if (!raw) return PyErr_Clear(), false;
        data_.append(PyBytes_AsString(raw.get()), PyBytes_Size(raw.get()));
        return true;
    }

    // Names mostly come in the order of the fields, so each search starts where the last one ended.
    bool add_members(PyObject* object) {
        PyObject *key, *value;
        size_t next = 0;
        for (Py_ssize_t at = 0, size; PyDict_Next(object, &at, &key, &value); ++next) {
            const char* const text = PyUnicode_CheckExact(key) ? PyUnicode_AsUTF8AndSize(key, &size) : nullptr;
            if (!text) return PyErr_Clear(), false;
            const size_t count = children_.size(), last = next + count;
            while (next < last && children_[next % count].name_ != span(text, text + size)) ++next;
            if (next == last || !children_[next % count].add(value)) return false;
        }
        return true;
    }

    int kind_;
    std::string_view name_;
    std::vector<Shredder> children_;
    std::string valid_, ends_, data_;
};

}  // namespace vecconv
