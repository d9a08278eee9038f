/* The Python module. It checks every size and index, so that the kernels need not. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

#define CAPSULE "bubs.engine._native.matrix"

typedef struct {
    const bubs_variant *variant;
    bubs_matrix matrix;
} packed;

static PyObject *refuse(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    return NULL;
}

/* The number of whole rows in a buffer, or -1 if it is ragged or misaligned. */
static Py_ssize_t rows_in(const Py_buffer *buffer, size_t item_bytes, size_t row_items) {
    size_t row_bytes = item_bytes * row_items, length = (size_t)buffer->len;
    if (length % row_bytes || (length && (uintptr_t)buffer->buf % item_bytes)) return -1;
    return (Py_ssize_t)(length / row_bytes);
}

static void destroy(PyObject *capsule) {
    packed *self = PyCapsule_GetPointer(capsule, CAPSULE);
    bubs_release(&self->matrix);
    free(self);
}

static PyObject *variants(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    PyObject *names = PyList_New(0);
    for (size_t index = 0; names && bubs_variant_at(index); index++) {
        PyObject *name = PyUnicode_FromString(bubs_variant_at(index)->name);
        if (!name || PyList_Append(names, name) < 0) Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

static PyObject *pack_checked(Py_ssize_t variant, int type, Py_ssize_t units, Py_buffer *kernel,
                              int is_transposed) {
    if (!bubs_variant_at((size_t)variant) || type < 0 || type >= BUBS_TYPES)
        return refuse("no such variant or type");
    if (units < 1 || units > BUBS_MAX_UNITS || rows_in(kernel, 4, 4 * (size_t)units) != units)
        return refuse("the kernel must be float32 of shape (units, 4 * units), within the limit");
    packed *self = malloc(sizeof *self);
    if (!self) return PyErr_NoMemory();
    self->variant = bubs_variant_at((size_t)variant);
    PyThreadState *thread = PyEval_SaveThread();
    int failed =
        bubs_pack(&self->matrix, self->variant, type, (size_t)units, kernel->buf, is_transposed);
    PyEval_RestoreThread(thread);
    PyObject *capsule = failed ? PyErr_NoMemory() : PyCapsule_New(self, CAPSULE, destroy);
    if (!capsule) {
        bubs_release(&self->matrix);
        free(self);
    }
    return capsule;
}

static PyObject *pack(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_ssize_t variant, units;
    int type, is_transposed = 0;
    Py_buffer kernel;
    if (!PyArg_ParseTuple(arguments, "niny*|p", &variant, &type, &units, &kernel, &is_transposed))
        return NULL;
    PyObject *result = pack_checked(variant, type, units, &kernel, is_transposed);
    PyBuffer_Release(&kernel);
    return result;
}

enum { STARTS, PARENTS, ADDEND_ROWS, ADDENDS, HIDDEN, CELL, SLOPES, BUFFERS };

static PyObject *advance_checked(const packed *self, Py_buffer *buffers, Py_ssize_t threads) {
    if (threads < 1) return refuse("threads must be at least 1");
    size_t units = self->matrix.units;
    int is_transposed = self->matrix.is_transposed;
    Py_ssize_t count = rows_in(&buffers[STARTS], 8, 1) - 1;
    Py_ssize_t entries = rows_in(&buffers[PARENTS], 8, 1);
    Py_ssize_t addends = rows_in(&buffers[ADDENDS], 4, is_transposed ? units : 4 * units);
    Py_ssize_t states = rows_in(&buffers[HIDDEN], 4, bubs_inputs(&self->matrix));
    Py_ssize_t slopes = rows_in(&buffers[SLOPES], 4, BUBS_SLOPES * units);
    int has_slopes = is_transposed || buffers[SLOPES].buf;
    if (count < 0 || entries < 0 || entries != rows_in(&buffers[ADDEND_ROWS], 8, 1) ||
        states != rows_in(&buffers[CELL], 4, units) ||
        (has_slopes && slopes != (is_transposed ? addends : entries)))
        return refuse("the arrays' sizes do not fit each other");
    bubs_steps steps = {(size_t)count,        buffers[STARTS].buf,  buffers[PARENTS].buf,
                        buffers[ADDEND_ROWS].buf, buffers[ADDENDS].buf, buffers[HIDDEN].buf,
                        buffers[CELL].buf, buffers[SLOPES].buf};
    int64_t first = steps.starts[0], last = steps.starts[count];
    if (first < 0 || last < first || last > states || last - first != entries)
        return refuse("the steps reach beyond the states");
    for (Py_ssize_t step = 0; step < count; step++) {
        int64_t start = steps.starts[step], stop = steps.starts[step + 1];
        if (stop < start || stop > last) return refuse("the steps must rise");
        for (int64_t entry = start - first; entry < stop - first; entry++)
            if (steps.parents[entry] < 0 || steps.parents[entry] >= start ||
                steps.addend_rows[entry] < 0 || steps.addend_rows[entry] >= addends)
                return refuse("a parent or an addend row is out of range");
    }
    PyThreadState *thread = PyEval_SaveThread();
    int failed = bubs_advance(self->variant, &self->matrix, &steps, (size_t)threads);
    PyEval_RestoreThread(thread);
    return failed ? PyErr_NoMemory() : Py_NewRef(Py_None);
}

static PyObject *advance(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule;
    Py_buffer buffers[BUFFERS] = {0};
    Py_ssize_t threads = 1;
    if (!PyArg_ParseTuple(arguments, "Oy*y*y*y*w*w*|nw*", &capsule, &buffers[STARTS],
                          &buffers[PARENTS], &buffers[ADDEND_ROWS], &buffers[ADDENDS],
                          &buffers[HIDDEN], &buffers[CELL], &threads, &buffers[SLOPES]))
        return NULL;
    const packed *self = PyCapsule_GetPointer(capsule, CAPSULE);
    PyObject *result = self ? advance_checked(self, buffers, threads) : NULL;
    for (int index = 0; index < BUFFERS; index++) PyBuffer_Release(&buffers[index]);
    return result;
}

enum { LEFT, RIGHT, SUMS, OPERANDS };

static PyObject *multiply_checked(const bubs_variant *variant, int type, Py_buffer *views,
                                  Py_ssize_t first, Py_ssize_t stop) {
    if (type < 0 || type >= BUBS_TYPES) return refuse("there is no such type");
    for (const Py_buffer *view = views; view < views + OPERANDS; view++)
        if (view->ndim != 2 || strcmp(view->format, "f") || (uintptr_t)view->buf % 4 ||
            (view->strides[0] | view->strides[1]) < 0 || (view->strides[0] | view->strides[1]) % 4)
            return refuse("a product takes float32 matrices with rising strides");
    const Py_buffer *left = &views[LEFT], *right = &views[RIGHT], *sums = &views[SUMS];
    if (!variant || left->shape[1] != right->shape[0] || sums->shape[0] != left->shape[0] ||
        sums->shape[1] != right->shape[1] || first < 0 || stop > sums->shape[0] || stop < first)
        return refuse("the arrays' sizes do not fit each other");
    bubs_product product = {type, first, stop, left->shape[1], right->shape[1], left->buf,
                            right->buf,
                            {left->strides[0] / 4, left->strides[1] / 4},
                            {right->strides[0] / 4, right->strides[1] / 4}, sums->buf};
    PyThreadState *thread = PyEval_SaveThread();
    int failed = variant->multiply(&product);
    PyEval_RestoreThread(thread);
    return failed ? PyErr_NoMemory() : Py_NewRef(Py_None);
}

static PyObject *multiply(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_ssize_t variant, first, stop;
    int type = BUBS_FLOAT32;
    PyObject *arrays[OPERANDS], *result = NULL;
    Py_buffer views[OPERANDS] = {0};
    if (PyArg_ParseTuple(arguments, "nOOOnn|i", &variant, &arrays[LEFT], &arrays[RIGHT],
                         &arrays[SUMS], &first, &stop, &type) &&
        !PyObject_GetBuffer(arrays[LEFT], &views[LEFT], PyBUF_RECORDS_RO) &&
        !PyObject_GetBuffer(arrays[RIGHT], &views[RIGHT], PyBUF_RECORDS_RO) &&
        !PyObject_GetBuffer(arrays[SUMS], &views[SUMS], PyBUF_RECORDS | PyBUF_C_CONTIGUOUS))
        result = multiply_checked(bubs_variant_at((size_t)variant), type, views, first, stop);
    for (int index = 0; index < OPERANDS; index++) PyBuffer_Release(&views[index]);
    return result;
}

static PyMethodDef methods[] = {
    {"variants", variants, METH_NOARGS, "Name the kernels that this processor runs, best first."},
    {"pack", pack, METH_VARARGS, "Pack a recurrent matrix for a variant and a type."},
    {"advance", advance, METH_VARARGS, "Run consecutive LSTM steps in place."},
    {"multiply", multiply, METH_VARARGS, "Add some rows of a matrix product to the sums."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT, .m_name = "_native", .m_methods = methods};

PyMODINIT_FUNC PyInit__native(void) { return PyModule_Create(&definition); }
