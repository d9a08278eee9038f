/* The interface between the LSTM kernels and their callers. It has nothing of Python's. */
#ifndef BUBS_KERNEL_H
#define BUBS_KERNEL_H

#include <stddef.h>
#include <stdint.h>

#define BUBS_MAX_UNITS 16384
#define BUBS_ALIGNMENT 64

typedef enum { BUBS_FLOAT32, BUBS_INT16, BUBS_INT8, BUBS_TYPES } bubs_type;

/* A recurrent matrix, packed for one variant and one type.
 *
 * A word is four bytes: the weights from 1, 2 or 4 consecutive units into one output. A panel
 * feeds all four gates of `lanes` units, and is laid out as [gate pair][word][gate][lane], so
 * that a product reads it as two streams. */
typedef struct {
    bubs_type type;
    size_t units;
    size_t panels;
    size_t words;     /* Per output, padded to a multiple of 4. */
    int32_t *weights;
    float *scales;    /* [panel][gate][lane]: from an integer sum to a real one. */
    int32_t *offsets; /* Likewise: what the state's zero point adds to a sum. */
} bubs_matrix;

/* Consecutive time steps, as `Steps` in reference.py describes them. */
typedef struct {
    size_t count;
    const int64_t *starts;
    const int64_t *parents;
    const int64_t *addend_rows;
    const float *addends; /* [row][gate][unit] */
    float *hidden;        /* [row][unit] */
    float *cell;
} bubs_steps;

typedef struct {
    const char *name;
    size_t lanes;
    int int8_zero_point; /* 128 where the instruction wants one unsigned operand. */
    int int8_sums_in_16_bits;
    /* Returns 0, or -1 when memory ran out. */
    int (*advance)(const bubs_matrix *, const bubs_steps *);
} bubs_variant;

/* The variants that this processor can run, fastest first, and then NULL. */
const bubs_variant *bubs_variant_at(size_t index);

/* Packs a [units][4 * units] matrix. Returns 0, or -1 when memory ran out. */
int bubs_pack(bubs_matrix *matrix, const bubs_variant *variant, bubs_type type, size_t units,
              const float *kernel);
void bubs_release(bubs_matrix *matrix);

void *bubs_allocate(size_t bytes);

/* The largest integer that a state becomes. With int16, the rest of a 32-bit sum's range is left
 * to the weights. */
#define BUBS_STATE_LIMIT(type) ((type) == BUBS_INT8 ? 127 : 4095)

#endif
