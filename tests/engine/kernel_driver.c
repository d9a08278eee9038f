/* Runs one kernel outside Python, for builds that Python cannot load.
 *
 * Arguments: variant, type, units, rows, steps. Standard input: the recurrent matrix, then an
 * addend per step and row. Standard output: every hidden state, then their products with the
 * matrix. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

static float *read_floats(size_t count) {
    float *values = malloc(count * sizeof *values);
    if (fread(values, sizeof *values, count, stdin) != count) exit(2);
    return values;
}

#ifdef BUBS_TRAP_AVXVNNI
#include "avxvnni_trap.h"
#endif

/* Writes `left @ right`, which must be the same whether or not `right` was packed before. */
static void write_product(const bubs_variant *variant, bubs_product product) {
    size_t size = product.stop_row * product.columns;
    float *sums = calloc(2 * size, 4);
    product.sums = sums;
    if (variant->multiply(&product)) exit(3);
    product.sums = sums + size;
    product.packed_right = variant->pack_right(&product);
    if (!product.packed_right || variant->multiply(&product)) exit(3);
    if (memcmp(sums, sums + size, size * 4)) exit(4);
    fwrite(sums, 4, size, stdout);
    free(product.packed_right), free(sums);
}

int main(int count, char **arguments) {
    if (count == 1) {
        for (size_t index = 0; bubs_variant_at(index); index++) puts(bubs_variant_at(index)->name);
        return 0;
    }
    size_t index = 0;
    while (strcmp(bubs_variant_at(index)->name, arguments[1])) index++;
    const bubs_variant *variant = bubs_variant_at(index);
    size_t units = atoi(arguments[3]), rows = atoi(arguments[4]), steps = atoi(arguments[5]);
    size_t nodes = rows * steps;
    float *kernel = read_floats(4 * units * units), *addends = read_floats(4 * units * nodes);
    float *hidden = calloc((1 + nodes) * units, 4), *cell = calloc((1 + nodes) * units, 4);
    int64_t starts[steps + 1], parents[nodes], addend_rows[nodes];
    for (size_t step = 0; step <= steps; step++) starts[step] = 1 + step * rows;
    for (size_t node = 0; node < nodes; node++) {
        parents[node] = node < rows ? 0 : 1 + node - rows;
        addend_rows[node] = node;
    }
    bubs_matrix matrix;
    bubs_steps plan = {steps, starts, parents, addend_rows, addends, hidden, cell, NULL};
    if (bubs_pack(&matrix, variant, atoi(arguments[2]), units, kernel, 0)) return 3;
    if (bubs_advance(variant, &matrix, &plan, 3)) return 3;
    fwrite(hidden + units, 4, nodes * units, stdout);
    write_product(variant, (bubs_product){.type = matrix.type, .stop_row = nodes, .depth = units,
                                          .columns = 4 * units, .left = hidden + units,
                                          .right = kernel, .left_strides = {units, 1},
                                          .right_strides = {4 * units, 1}});
    bubs_release(&matrix);
    free(kernel), free(addends), free(hidden), free(cell);
    return 0;
}
