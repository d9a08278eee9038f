/* The interface between the LSTM kernels and their callers. It has nothing of Python's. */
#ifndef BUBS_KERNEL_H
#define BUBS_KERNEL_H

#include <stddef.h>
#include <stdint.h>

/* The activations round by adding a large number and taking it away, which these modes skip. */
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || __FINITE_MATH_ONLY__
#error "The kernels give wrong numbers under -ffast-math. Build them with -fno-fast-math."
#endif

#define BUBS_MAX_TILES 32
#define BUBS_MAX_TILE_ROWS 6
#define BUBS_MAX_GROUP 8 /* Panels. */
#define BUBS_MAX_UNITS 16384
#define BUBS_ALIGNMENT 64

typedef enum { BUBS_FLOAT32, BUBS_INT16, BUBS_INT8, BUBS_TYPES } bubs_type;

/* A recurrent matrix, packed for one variant and one type.
 *
 * A word is four bytes: the weights from 1, 2 or 4 consecutive units into one output. A panel
 * feeds all four gates of `lanes` units, and is laid out as [gate pair][word][gate][lane], so
 * that a product reads it as two streams.
 *
 * A transposed matrix takes the gates' gradients to those of the units. In place of four gates,
 * its panels have four runs of `lanes` units. */
typedef struct {
    bubs_type type;
    int is_transposed;
    size_t units;
    size_t panels;
    size_t words;     /* Per output, padded to a multiple of 4. */
    int32_t *weights;
    float *scales;    /* [panel][gate][lane]: from an integer sum to a real one. */
    int32_t *offsets; /* Likewise: what the state's zero point adds to a sum. */
} bubs_matrix;

/* What a training pass keeps for each unit: how the cell moves the first three gates, how the
 * output moves the fourth and the cell, and the forget gate. */
enum { BUBS_OUTPUT_SLOPE = 3, BUBS_CELL_SLOPE, BUBS_FORGET_SLOPE, BUBS_SLOPES };

/* Consecutive time steps, as `Steps` in reference.py describes them. With a transposed matrix
 * they go against time, and all three arrays hold gradients: the addends those of the outputs, as
 * [row][unit], and `hidden` those of the gates. */
typedef struct {
    size_t count;
    const int64_t *starts;
    const int64_t *parents;
    const int64_t *addend_rows;
    const float *addends; /* [row][gate][unit] */
    float *hidden;        /* [row][unit] */
    float *cell;
    /* [row][panel][slope][lane], or NULL outside training. A pass fills its rows in the order of its own,
     * and against time `addend_rows` finds them. */
    float *slopes;
} bubs_steps;

/* Rows of one step, which pass over the matrix together. */
typedef struct {
    size_t first;
    size_t rows;
    int32_t *words; /* Room for a row's words, and then the states as [tile][word][row]. */
    float state_steps[BUBS_MAX_TILES * BUBS_MAX_TILE_ROWS]; /* The real value of an integer 1. */
} bubs_block;

/* `sums += left @ right`, for some rows. Each operand's strides count floats. With a type of
 * integers, both operands are rounded to it. */
typedef struct {
    bubs_type type;
    size_t first_row, stop_row, depth, columns;
    const float *left, *right;
    size_t left_strides[2], right_strides[2];
    float *sums;
    void *packed_right; /* From `pack_right`, in place of `right`, or NULL. */
} bubs_product;

typedef struct {
    const char *name;
    size_t lanes;
    size_t tile_rows;
    int int8_zero_point; /* 128 where the instruction wants one unsigned operand. */
    int int8_sums_in_16_bits;
    /* Fills a block with the states that its rows start from. */
    void (*prepare)(const bubs_matrix *, const bubs_steps *, bubs_block *);
    /* Writes the new states of a prepared block's rows, for the units of a group of panels. */
    void (*compute)(const bubs_matrix *, const bubs_steps *, const bubs_block *, size_t first_panel,
                    size_t panels);
    /* Returns 0, or -1 when memory ran out. */
    int (*multiply)(const bubs_product *);
    /* Prepares a right operand for many products. Returns memory to free, or NULL if it ran out. */
    void *(*pack_right)(const bubs_product *);
} bubs_variant;

/* Runs steps on up to `threads` threads, with the same result for any number. Returns 0, or -1
 * when memory ran out. */
int bubs_advance(const bubs_variant *variant, const bubs_matrix *matrix, const bubs_steps *steps,
                 size_t threads);

/* The variants that this processor can run, fastest first, and then NULL. */
const bubs_variant *bubs_variant_at(size_t index);

/* Packs a [units][4 * units] matrix. Returns 0, or -1 when memory ran out. */
int bubs_pack(bubs_matrix *matrix, const bubs_variant *variant, bubs_type type, size_t units,
              const float *kernel, int is_transposed);
void bubs_release(bubs_matrix *matrix);

/* A CRF's scores for a first tag, for [tag before][tag], and for a last tag. */
typedef struct {
    size_t tags;
    const float *start, *pairs, *end;
} bubs_crf;

/* Finds one sentence's best `path`. `scores` is [token][tag], and `best` likewise gets the best
 * score of a path that ends there. */
void bubs_viterbi(const bubs_crf *crf, size_t tokens, const float *scores, float *best,
                  int64_t *path);

void *bubs_allocate(size_t bytes);

static inline size_t bubs_smaller(size_t a, size_t b) { return a < b ? a : b; }

/* The width of the rows that a matrix multiplies. */
static inline size_t bubs_inputs(const bubs_matrix *matrix) {
    return matrix->units * (matrix->is_transposed ? 4 : 1);
}

/* The largest integer that a state becomes. With int16, the rest of a 32-bit sum's range is left
 * to the weights. */
#define BUBS_STATE_LIMIT(type) ((type) == BUBS_INT8 ? 127 : 4095)

/* Where int8 products are added in 16 bits, a lane adds up 8 of them: from units 0 and 1, or else
 * 2 and 3, of four words. States reach 255, so it cannot overflow while the weights of either sign
 * add up to 128 at most. The limit leaves room for each weight to be rounded up by a half. */
#define BUBS_GROUP_LIMIT 124.4f

static inline size_t bubs_member_of_group(size_t group, size_t member) {
    return group / 2 * 16 + group % 2 * 2 + member / 2 * 4 + member % 2;
}

#endif
