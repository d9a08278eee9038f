/* Quantizes a recurrent matrix, with a scale per output, and lays it out in panels. */
#define _DEFAULT_SOURCE
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "kernel.h"

#define HUGE_PAGE ((size_t)2 << 20)
#define MAX_LANES 16

void *bubs_allocate(size_t bytes) {
    void *memory = NULL;
    if (posix_memalign(&memory, bytes >= HUGE_PAGE ? HUGE_PAGE : BUBS_ALIGNMENT, bytes + 1))
        return NULL;
#ifdef MADV_HUGEPAGE
    /* Each step sweeps the whole matrix, which is more small pages than the TLB holds. */
    if (bytes >= HUGE_PAGE) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
}

void bubs_release(bubs_matrix *matrix) {
    free(matrix->weights);
    free(matrix->scales);
    free(matrix->offsets);
    memset(matrix, 0, sizeof *matrix);
}

static float larger(float a, float b) { return a > b ? a : b; }

/* Rounds to nearest within a limit. Whatever is not a number becomes the limit. */
static int32_t rounded(float value, float limit) {
    value = value < limit ? value : limit;
    value = value > -limit ? value : -limit;
    return (int32_t)(value + copysignf(0.5f, value));
}

static float largest_group_sum(const float *column, size_t length) {
    float largest = 0;
    for (size_t group = 0; group < length / 8; group++) {
        float positive = 0, negative = 0;
        for (size_t member = 0; member < 8; member++) {
            float weight = column[bubs_member_of_group(group, member)];
            positive += larger(weight, 0);
            negative += larger(-weight, 0);
        }
        largest = larger(largest, larger(positive, negative));
    }
    return largest;
}

/* Returns the real value of one step of an output's integer weights. */
static float choose_step(const float *column, size_t length, bubs_type type, int in_16_bits) {
    float peak = 0, total = 0;
    for (size_t unit = 0; unit < length; unit++) {
        peak = larger(peak, fabsf(column[unit]));
        total += fabsf(column[unit]);
    }
    if (!isfinite(total)) return NAN; /* Integers cannot hold it, so their scale does. */
    if (type == BUBS_INT16) { /* With room for every weight to be rounded up by a half. */
        float room = 0.99f * (float)(INT32_MAX / BUBS_STATE_LIMIT(type)) - (float)length / 2;
        return larger(peak / INT16_MAX, total / room);
    }
    float group_sum = in_16_bits ? largest_group_sum(column, length) : 0;
    return larger(peak / INT8_MAX, group_sum / BUBS_GROUP_LIMIT);
}

/* Turns an output's weights into words in place, and returns the sum of the integers. */
static int32_t quantize(float *column, size_t length, bubs_type type, float step) {
    float inverse = step > 1e-30f ? 1 / step : 0;
    int32_t total = 0;
    for (size_t unit = 0; unit < length; unit++) {
        int32_t value = rounded(column[unit] * inverse, type == BUBS_INT8 ? INT8_MAX : INT16_MAX);
        int8_t byte = (int8_t)value;
        int16_t half = (int16_t)value;
        if (type == BUBS_INT8)
            memcpy((char *)column + unit, &byte, 1);
        else
            memcpy((char *)column + 2 * unit, &half, 2);
        total += value;
    }
    return total;
}

int bubs_pack(bubs_matrix *matrix, const bubs_variant *variant, bubs_type type, size_t units,
              const float *kernel, int is_transposed) {
    size_t lanes = variant->lanes, per_word = (size_t)1 << type, runs = is_transposed ? 4 : 1;
    size_t panels = (units + runs * lanes - 1) / (runs * lanes);
    size_t words = (runs * units + 4 * per_word - 1) / (4 * per_word) * 4;
    size_t length = words * per_word, stride = length + MAX_LANES, outputs = panels * 4 * lanes;
    *matrix = (bubs_matrix){type, is_transposed, units, panels, words,
                            bubs_allocate(outputs * words * 4), bubs_allocate(outputs * 4),
                            bubs_allocate(outputs * 4)};
    float *columns = malloc(lanes * stride * sizeof *columns);
    if (!matrix->weights || !matrix->scales || !matrix->offsets || !columns) {
        free(columns);
        bubs_release(matrix);
        return -1;
    }
    for (size_t block = 0; block < panels * 4; block++) {
        size_t gate = block % 4, first = block / 4 * lanes;
        memset(columns, 0, lanes * stride * sizeof *columns);
        for (size_t lane = 0; is_transposed && lane < lanes && block * lanes + lane < units; lane++)
            memcpy(columns + lane * stride, kernel + (block * lanes + lane) * 4 * units, 16 * units);
        for (size_t unit = 0; !is_transposed && unit < units; unit++)
            for (size_t lane = 0; lane < lanes && first + lane < units; lane++)
                columns[lane * stride + unit] = kernel[(unit * 4 + gate) * units + first + lane];
        for (size_t lane = 0; lane < lanes && type != BUBS_FLOAT32; lane++) {
            float *column = columns + lane * stride;
            float step = choose_step(column, length, type, variant->int8_sums_in_16_bits);
            int32_t total = quantize(column, length, type, step);
            matrix->scales[block * lanes + lane] = step;
            matrix->offsets[block * lanes + lane] =
                type == BUBS_INT8 ? total * variant->int8_zero_point : 0;
        }
        int32_t *stream = matrix->weights + (block / 2 * words * 2 + gate % 2) * lanes;
        for (size_t word = 0; word < words; word++)
            for (size_t lane = 0; lane < lanes; lane++)
                memcpy(stream + word * 2 * lanes + lane, columns + lane * stride + word, 4);
    }
    free(columns);
    return 0;
}
