/* The LSTM step, written once. A variant includes vectors.h, defines the following, and then
 * includes this file.
 *
 *   VARIANT, NAME          its symbol and its name
 *   TILE_ROWS, TILE_GATES  how many sums fit in its registers
 *   INT8_ZERO_POINT        0 or 128
 *   dot16, dot8            add the products of a word of state and a vector of words to a sum
 *   PRODUCT8               optional: a whole int8 product with 16-bit sums, in place of dot8
 */

_Static_assert(TILE_ROWS <= BUBS_MAX_TILE_ROWS, "a block has no room for such tiles");

/* Sums some gates of a panel for a tile of rows, whose states lie as [word][TILE_ROWS]. */
INLINE void product(bubs_type type, int rows, int first_gate, int gates, const word *states,
                    const ints *panel, size_t words, ints sums[][4]) {
    ints whole[TILE_ROWS][4];
    floats real[TILE_ROWS][4];
    UNROLLED for (int row = 0; row < rows; row++)
        UNROLLED for (int gate = 0; gate < gates; gate++) {
            whole[row][gate] = (ints){0};
            real[row][gate] = (floats){0};
        }
    const ints *weights = panel + first_gate * words;
    for (const word *end = states + words * TILE_ROWS; states < end; states += TILE_ROWS) {
        ints loaded[4];
        UNROLLED for (int gate = 0; gate < gates; gate++) {
            const ints *address = weights + gate / 2 * 2 * words + gate % 2;
            loaded[gate] = *address;
            if (gate * sizeof(ints) % 64 == 0) __builtin_prefetch((const char *)address + 1024);
        }
        weights += 2;
        UNROLLED for (int row = 0; row < rows; row++) {
            ints state = states[row] - (ints){0};
            UNROLLED for (int gate = 0; gate < gates; gate++) {
                if (type == BUBS_FLOAT32)
                    real[row][gate] += (floats)state * (floats)loaded[gate];
                else if (type == BUBS_INT16)
                    whole[row][gate] = dot16(whole[row][gate], state, loaded[gate]);
#ifndef PRODUCT8
                else
                    whole[row][gate] = dot8(whole[row][gate], state, loaded[gate]);
#endif
            }
        }
    }
    UNROLLED for (int row = 0; row < rows; row++)
        UNROLLED for (int gate = 0; gate < gates; gate++)
            sums[row][first_gate + gate] =
                type == BUBS_FLOAT32 ? (ints)real[row][gate] : whole[row][gate];
}

INLINE void product_of_rows(bubs_type type, int rows, const word *states, const ints *panel,
                            size_t words, ints sums[][4]) {
#ifdef PRODUCT8
    if (type == BUBS_INT8) {
        PRODUCT8(rows, states, panel, words, sums);
        return;
    }
#endif
    int gates = rows * 4 < TILE_ROWS * TILE_GATES ? 4 : TILE_GATES;
    for (int gate = 0; gate < 4; gate += gates)
        product(type, rows, gate, gates, states, panel, words, sums);
}

/* Makes the type and the row count constants, so that the sums can live in registers. */
static __attribute__((noinline)) void tile_product(bubs_type type, size_t rows, const word *states,
                                                   const ints *panel, size_t words,
                                                   ints sums[][4]) {
#define CASE(TYPE, ROWS)                                             \
    case TYPE * 8 + ROWS:                                            \
        if (ROWS <= TILE_ROWS)                                       \
            product_of_rows(TYPE, ROWS, states, panel, words, sums); \
        break;
#define CASES(T) CASE(T, 1) CASE(T, 2) CASE(T, 3) CASE(T, 4) CASE(T, 5) CASE(T, 6)
    switch (type * 8 + rows) { CASES(BUBS_FLOAT32) CASES(BUBS_INT16) CASES(BUBS_INT8) }
}

/* Writes a state into its column of a tile, and returns the real value of one integer step. The
 * scale follows each row's own peak, so that a state of tiny numbers keeps its precision. */
static float prepare_row(bubs_type type, size_t units, size_t words, const float *state,
                         word *scratch, word *column) {
    float step = 1;
    memset(scratch, 0, words * 4);
    if (type == BUBS_FLOAT32) {
        memcpy(scratch, state, units * 4);
    } else {
        /* Floats without their signs compare as integers do, and that loop can be vectorized. */
        int32_t peak_bits = 0;
        for (size_t unit = 0; unit < units; unit++) {
            int32_t bits = ((const word *)state)[unit] & INT32_MAX;
            peak_bits = bits > peak_bits ? bits : peak_bits;
        }
        float peak;
        memcpy(&peak, &peak_bits, 4);
        step = peak / BUBS_STATE_LIMIT(type);
        float inverse = peak > 1e-30f ? 1 / step : 0;
        for (size_t unit = 0; unit < units; unit++) {
            float shifted = state[unit] * inverse + 12582912.0f;
            uint32_t bits;
            memcpy(&bits, &shifted, 4);
            uint16_t half = (uint16_t)bits;
            if (type == BUBS_INT8)
                ((uint8_t *)scratch)[unit] = (uint8_t)(bits + INT8_ZERO_POINT);
            else
                memcpy((char *)scratch + 2 * unit, &half, 2);
        }
    }
    for (size_t index = 0; index < words; index++) column[index * TILE_ROWS] = scratch[index];
    return step;
}

/* Turns one row's sums in one panel into real numbers. */
INLINE void scale_sums(const bubs_matrix *matrix, size_t panel, float state_step,
                       const ints sums[4], floats real[4]) {
    const ints *offsets = (const ints *)matrix->offsets + panel * 4;
    const floats *scales = (const floats *)matrix->scales + panel * 4;
    if (matrix->type == BUBS_FLOAT32)
        EACH_OF_FOUR(gate) real[gate] = (floats)sums[gate];
    else
        EACH_OF_FOUR(gate) {
            floats sum = __builtin_convertvector(sums[gate] - offsets[gate], floats);
            real[gate] = sum * (scales[gate] * state_step);
        }
}

#include "slopes.h"

/* A tile's rows, and the units of some consecutive panels. Even one row then has enough
 * independent work to keep the processor busy, and a row's cache lines are used whole. */
typedef struct {
    size_t top, rows;
    size_t first_panel, panels;
} patch;

enum { PATCH_SIZE = TILE_ROWS * BUBS_MAX_GROUP };

/* From a patch's sums, as [row][panel][gate], to its new states. Each stage is a long
 * chain of operations that wait for each other, so the whole patch goes through one before the
 * next, and the chains overlap. */
INLINE void update(size_t units, const bubs_steps *steps, patch patch, floats gates[][4],
                   size_t count) {
    size_t entry = patch.top - (size_t)steps->starts[0], first = patch.first_panel * LANES;
    size_t size = patch.rows * patch.panels;
    floats before[PATCH_SIZE], cells[PATCH_SIZE + 3];
    for (size_t row = 0, at = 0; row < patch.rows; row++) {
        const float *addend = steps->addends + (size_t)steps->addend_rows[entry + row] * 4 * units;
        for (size_t panel = 0; panel < patch.panels; panel++, at++) {
            const float *inputs = addend + first + panel * LANES;
            floats sums[4];
            EACH_OF_FOUR(gate) sums[gate] = gates[at][gate] + load(inputs + gate * units, count);
            expm1_clamped(sums, (const float[]){-1, -1, 2, -1});
            EACH_OF_FOUR(gate) gates[at][gate] = sums[gate];
        }
    }
    for (size_t row = 0, at = 0; row < patch.rows; row++) {
        const float *parent = steps->cell + (size_t)steps->parents[entry + row] * units + first;
        float *cell = steps->cell + (patch.top + row) * units + first;
        for (size_t panel = 0; panel < patch.panels; panel++, at++) {
            before[at] = load(parent + panel * LANES, count);
            cells[at] = before[at] / (gates[at][1] + 2.0f) + gated_tanh(gates[at][0], gates[at][2]);
            store(cell + panel * LANES, cells[at], count);
        }
    }
    for (size_t at = size; at % 4; at++) cells[at] = splat(0);
    for (size_t at = 0; at < size; at += 4) expm1_clamped(cells + at, (const float[]){2, 2, 2, 2});
    for (size_t row = 0, at = 0; row < patch.rows; row++) {
        float *hidden = steps->hidden + (patch.top + row) * units + first;
        for (size_t panel = 0; panel < patch.panels; panel++, at++)
            store(hidden + panel * LANES, gated_tanh(gates[at][3], cells[at]), count);
    }
    for (size_t row = 0, at = 0; row < patch.rows && steps->slopes; row++)
        for (size_t panel = 0; panel < patch.panels; panel++, at++)
            keep_slopes(slopes_at(steps, units, entry + row, first + panel * LANES), gates[at],
                        before[at], cells[at], count);
}

/* Asks early for what `update` will touch: a few scattered lines for each row. */
INLINE void prefetch_row(const bubs_steps *steps, size_t units, size_t row, size_t first) {
    size_t entry = row - (size_t)steps->starts[0];
    const float *addend = steps->addends + (size_t)steps->addend_rows[entry] * 4 * units + first;
    UNROLLED for (size_t gate = 0; gate < 4; gate++) __builtin_prefetch(addend + gate * units);
    __builtin_prefetch(steps->cell + (size_t)steps->parents[entry] * units + first);
    __builtin_prefetch(steps->cell + row * units + first, 1);
    __builtin_prefetch(steps->hidden + row * units + first, 1);
    for (size_t at = 0; steps->slopes && at < BUBS_SLOPES * LANES; at += 16)
        __builtin_prefetch(slopes_at(steps, units, entry, first) + at, 1);
}

static void prepare(const bubs_matrix *matrix, const bubs_steps *steps, bubs_block *block) {
    const int64_t *parents = steps->parents + (block->first - (size_t)steps->starts[0]);
    word *tiles = block->words + matrix->words;
    for (size_t row = 0; row < block->rows; row++) {
        const float *state = steps->hidden + (size_t)parents[row] * bubs_inputs(matrix);
        word *column = tiles + row / TILE_ROWS * TILE_ROWS * matrix->words + row % TILE_ROWS;
        block->state_steps[row] = prepare_row(matrix->type, bubs_inputs(matrix), matrix->words,
                                              state, block->words, column);
    }
}

static void compute_patch(const bubs_matrix *matrix, const bubs_steps *steps,
                          const bubs_block *block, patch patch) {
    size_t units = matrix->units, words = matrix->words, offset = patch.top - block->first;
    const word *tile = block->words + (1 + offset) * words;
    floats real[PATCH_SIZE][4];
    for (size_t at = 0; at < patch.panels; at++) {
        size_t panel = patch.first_panel + at;
        for (size_t row = patch.top; row < patch.top + patch.rows; row++)
            if (matrix->is_transposed)
                prefetch_gradients(units, steps, row, panel);
            else if (at * sizeof(floats) % 64 == 0)
                prefetch_row(steps, units, row, panel * LANES);
        const ints *weights = (const ints *)matrix->weights + panel * 4 * words;
        ints sums[TILE_ROWS][4];
        tile_product(matrix->type, patch.rows, tile, weights, words, sums);
        for (size_t row = 0; row < patch.rows; row++)
            scale_sums(matrix, panel, block->state_steps[offset + row], sums[row],
                       real[row * patch.panels + at]);
    }
    size_t count = units - patch.first_panel * LANES;
    if (matrix->is_transposed)
        for (size_t at = 0; at < patch.rows * patch.panels; at++)
            update_gradients(units, steps, patch.top + at / patch.panels,
                             patch.first_panel + at % patch.panels, real[at]);
    else if (count >= LANES)
        update(units, steps, patch, real, LANES);
    else
        update(units, steps, patch, real, count);
}

static void compute(const bubs_matrix *matrix, const bubs_steps *steps, const bubs_block *block,
                    size_t first_panel, size_t panels) {
    /* A last panel that is only partly filled is a patch of its own. */
    if (panels > 1 && (first_panel + panels) * LANES > matrix->units) {
        panels--;
        compute(matrix, steps, block, first_panel + panels, 1);
    }
    size_t stop = block->first + block->rows;
    for (size_t top = block->first; top < stop; top += TILE_ROWS) {
        size_t rows = bubs_smaller(stop - top, TILE_ROWS);
        compute_patch(matrix, steps, block, (patch){top, rows, first_panel, panels});
    }
}

#ifndef PRODUCT8
#define SUMS_IN_16_BITS 0
#else
#define SUMS_IN_16_BITS 1
#endif
#include "product.h"

const bubs_variant VARIANT = {NAME,    LANES,   TILE_ROWS, INT8_ZERO_POINT, SUMS_IN_16_BITS,
                              prepare, compute, multiply,  pack_right};
