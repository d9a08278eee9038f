/* The Python module. It checks every size and index, so that the kernels need not. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

#define CAPSULE "bubs.engine._native.matrix"
#define OPERAND_CAPSULE "bubs.engine._native.operand"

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
        for (int64_t entry = start - first; entry < stop - first; entry++) {
            int64_t parent = steps.parents[entry], addend_row = steps.addend_rows[entry];
            int is_yet_to_be_written = parent >= start && parent < last;
            if (parent < 0 || parent >= states || is_yet_to_be_written || addend_row < 0 ||
                addend_row >= addends)
                return refuse("a parent or an addend row is out of range");
        }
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

/* A product of which only the type and the right operand are known. */
typedef struct {
    const bubs_variant *variant;
    bubs_product product;
} operand;

/* Fills a view that the caller must release. Returns whether it is of a usable matrix. */
static int view_matrix(PyObject *array, Py_buffer *view, int flags) {
    if (PyObject_GetBuffer(array, view, flags)) return 0;
    if (view->ndim == 2 && !strcmp(view->format, "f") && (uintptr_t)view->buf % 4 == 0) {
        Py_ssize_t strides = view->strides[0] | view->strides[1];
        if (strides >= 0 && strides % 4 == 0) return 1;
    }
    refuse("a product takes float32 matrices with rising strides");
    return 0;
}

/* Likewise, and describes the matrix as a right operand. */
static int view_operand(Py_ssize_t variant, int type, PyObject *array, Py_buffer *view,
                        operand *right) {
    if (!bubs_variant_at((size_t)variant) || type < 0 || type >= BUBS_TYPES) {
        refuse("no such variant or type");
        return 0;
    }
    if (!view_matrix(array, view, PyBUF_RECORDS_RO)) return 0;
    right->variant = bubs_variant_at((size_t)variant);
    right->product = (bubs_product){.type = type,
                                    .depth = view->shape[0],
                                    .columns = view->shape[1],
                                    .right = view->buf,
                                    .right_strides = {view->strides[0] / 4, view->strides[1] / 4}};
    return 1;
}

static PyObject *multiply_checked(const operand *right, const Py_buffer *left,
                                  const Py_buffer *sums, Py_ssize_t first, Py_ssize_t stop) {
    bubs_product product = right->product;
    if ((size_t)left->shape[1] != product.depth || (size_t)sums->shape[1] != product.columns ||
        sums->shape[0] != left->shape[0] || first < 0 || stop > sums->shape[0] || stop < first)
        return refuse("the arrays' sizes do not fit each other");
    product.first_row = first;
    product.stop_row = stop;
    product.left = left->buf;
    product.left_strides[0] = left->strides[0] / 4;
    product.left_strides[1] = left->strides[1] / 4;
    product.sums = sums->buf;
    PyThreadState *thread = PyEval_SaveThread();
    int failed = right->variant->multiply(&product);
    PyEval_RestoreThread(thread);
    return failed ? PyErr_NoMemory() : Py_NewRef(Py_None);
}

static PyObject *multiply_by(const operand *right, PyObject *left, PyObject *sums,
                             Py_ssize_t first, Py_ssize_t stop) {
    Py_buffer left_view = {0}, sums_view = {0};
    PyObject *result = NULL;
    if (view_matrix(left, &left_view, PyBUF_RECORDS_RO) &&
        view_matrix(sums, &sums_view, PyBUF_RECORDS | PyBUF_C_CONTIGUOUS))
        result = multiply_checked(right, &left_view, &sums_view, first, stop);
    PyBuffer_Release(&left_view);
    PyBuffer_Release(&sums_view);
    return result;
}

static PyObject *multiply(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_ssize_t variant, first, stop;
    int type = BUBS_FLOAT32;
    PyObject *left, *array, *sums, *result = NULL;
    Py_buffer view = {0};
    operand right;
    if (PyArg_ParseTuple(arguments, "nOOOnn|i", &variant, &left, &array, &sums, &first, &stop,
                         &type) &&
        view_operand(variant, type, array, &view, &right))
        result = multiply_by(&right, left, sums, first, stop);
    PyBuffer_Release(&view);
    return result;
}

static void free_operand(operand *right) {
    free(right->product.packed_right);
    free(right);
}

static void destroy_operand(PyObject *capsule) {
    free_operand(PyCapsule_GetPointer(capsule, OPERAND_CAPSULE));
}

static PyObject *pack_right(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_ssize_t variant;
    int type;
    PyObject *array, *capsule = NULL;
    if (!PyArg_ParseTuple(arguments, "niO", &variant, &type, &array)) return NULL;
    operand *right = calloc(1, sizeof *right);
    if (!right) return PyErr_NoMemory();
    Py_buffer view = {0};
    if (view_operand(variant, type, array, &view, right)) {
        right->product.packed_right = right->variant->pack_right(&right->product);
        right->product.right = NULL;
        capsule = right->product.packed_right
                      ? PyCapsule_New(right, OPERAND_CAPSULE, destroy_operand)
                      : PyErr_NoMemory();
    }
    PyBuffer_Release(&view);
    if (!capsule) free_operand(right);
    return capsule;
}

static PyObject *multiply_packed(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *left, *capsule, *sums;
    Py_ssize_t first, stop;
    if (!PyArg_ParseTuple(arguments, "OOOnn", &left, &capsule, &sums, &first, &stop)) return NULL;
    const operand *right = PyCapsule_GetPointer(capsule, OPERAND_CAPSULE);
    return right ? multiply_by(right, left, sums, first, stop) : NULL;
}

enum { LENGTHS, START, PAIRS, END, SCORES, BEST, PATH, CRF_BUFFERS };

static PyObject *viterbi_checked(Py_buffer *buffers) {
    Py_ssize_t tags = rows_in(&buffers[START], 4, 1), tokens = rows_in(&buffers[PATH], 8, 1);
    Py_ssize_t sentences = rows_in(&buffers[LENGTHS], 8, 1);
    if (tags < 1 || tokens < 0 || sentences < 0 || rows_in(&buffers[END], 4, 1) != tags ||
        rows_in(&buffers[PAIRS], 4, tags) != tags || rows_in(&buffers[SCORES], 4, tags) != tokens ||
        rows_in(&buffers[BEST], 4, tags) != tokens)
        return refuse("the arrays' sizes do not fit each other");
    const int64_t *lengths = buffers[LENGTHS].buf;
    Py_ssize_t checked = 0;
    while (checked < sentences && lengths[checked] >= 0 && lengths[checked] <= tokens)
        tokens -= lengths[checked++];
    if (checked < sentences || tokens) return refuse("the lengths must add up to the tokens");
    bubs_crf crf = {tags, buffers[START].buf, buffers[PAIRS].buf, buffers[END].buf};
    float *scores = buffers[SCORES].buf, *best = buffers[BEST].buf;
    int64_t *path = buffers[PATH].buf;
    PyThreadState *thread = PyEval_SaveThread();
    for (Py_ssize_t sentence = 0, first = 0; sentence < sentences; first += lengths[sentence++])
        bubs_viterbi(&crf, lengths[sentence], scores + first * tags, best + first * tags,
                     path + first);
    PyEval_RestoreThread(thread);
    return Py_NewRef(Py_None);
}

static PyObject *viterbi(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_buffer buffers[CRF_BUFFERS];
    if (!PyArg_ParseTuple(arguments, "y*y*y*y*y*w*w*", &buffers[LENGTHS], &buffers[START],
                          &buffers[PAIRS], &buffers[END], &buffers[SCORES], &buffers[BEST],
                          &buffers[PATH]))
        return NULL;
    PyObject *result = viterbi_checked(buffers);
    for (int index = 0; index < CRF_BUFFERS; index++) PyBuffer_Release(&buffers[index]);
    return result;
}

static PyMethodDef methods[] = {
    {"variants", variants, METH_NOARGS, "Name the kernels that this processor runs, best first."},
    {"pack", pack, METH_VARARGS, "Pack a recurrent matrix for a variant and a type."},
    {"advance", advance, METH_VARARGS, "Run consecutive LSTM steps in place."},
    {"multiply", multiply, METH_VARARGS, "Add some rows of a matrix product to the sums."},
    {"pack_right", pack_right, METH_VARARGS, "Prepare a right operand for many products."},
    {"multiply_packed", multiply_packed, METH_VARARGS, "Multiply by what pack_right gave."},
    {"viterbi", viterbi, METH_VARARGS, "Find a CRF's best path through each sentence."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT, .m_name = "_native", .m_methods = methods};

PyMODINIT_FUNC PyInit__native(void) { return PyModule_Create(&definition); }
