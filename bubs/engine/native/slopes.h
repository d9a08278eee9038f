/* The LSTM step's derivative. The forward pass keeps slopes, so that the backward one is linear. */

/* A row's slopes lie panel by panel, so that each panel touches few cache lines. */
INLINE float *slopes_at(const bubs_steps *steps, size_t units, size_t row, size_t first_unit) {
    return steps->slopes + (row * units + first_unit) * BUBS_SLOPES;
}

/* These take what `gated_tanh` takes. */
INLINE floats sigmoid(floats growth) { return 1.0f / (growth + 2.0f); }

INLINE floats squash(floats growth) { return growth / (growth + 2.0f); }

/* Gradients fade step by step, and would end as slow denormal numbers. */
INLINE floats flushed(floats x) {
    return choose(magnitude(x) < splat(1e-24f), splat(0), x);
}

INLINE void keep_slopes(float *slopes, const floats gates[4], floats before, floats cell,
                        size_t count) {
    floats input = sigmoid(gates[0]), forget = sigmoid(gates[1]), output = sigmoid(gates[3]);
    floats candidate = squash(gates[2]), squashed = squash(cell);
    floats found[BUBS_SLOPES] = {
        candidate * input * (1.0f - input),     before * forget * (1.0f - forget),
        input * (1.0f - candidate * candidate), squashed * output * (1.0f - output),
        output * (1.0f - squashed * squashed),  forget,
    };
    UNROLLED for (size_t slope = 0; slope < BUBS_SLOPES; slope++)
        store(slopes + slope * count, found[slope], count);
}

/* Asks early for what `update_gradients` will touch. */
INLINE void prefetch_gradients(size_t units, const bubs_steps *steps, size_t row, size_t panel) {
    size_t source = (size_t)steps->addend_rows[row - (size_t)steps->starts[0]];
    for (size_t first = panel * 4 * LANES; first < (panel + 1) * 4 * LANES && first < units;
         first += 16) {
        UNROLLED for (size_t slope = 0; slope < BUBS_SLOPES; slope++)
            __builtin_prefetch(slopes_at(steps, units, source, first) + slope * 16);
        UNROLLED for (size_t gate = 0; gate < 4; gate++)
            __builtin_prefetch(steps->hidden + (row * 4 + gate) * units + first, 1);
        __builtin_prefetch(steps->addends + source * units + first);
        __builtin_prefetch(steps->cell + row * units + first, 1);
    }
}

/* From what the next step sends back to one row's units, to the gradients of its gates. */
INLINE void update_gradients(size_t units, const bubs_steps *steps, size_t row, size_t panel,
                             const floats sums[4]) {
    size_t entry = row - (size_t)steps->starts[0];
    const float *upstream = steps->addends + (size_t)steps->addend_rows[entry] * units;
    const float *later = steps->cell + (size_t)steps->parents[entry] * units;
    for (size_t run = 0, first = panel * 4 * LANES; run < 4 && first < units; run++) {
        size_t count = units - first < LANES ? units - first : LANES;
        const float *kept = slopes_at(steps, units, (size_t)steps->addend_rows[entry], first);
        floats slopes[BUBS_SLOPES];
        UNROLLED for (size_t slope = 0; slope < BUBS_SLOPES; slope++)
            slopes[slope] = load(kept + slope * count, count);
        floats to_output = load(upstream + first, count) + sums[run];
        floats to_cell = load(later + first, count) + to_output * slopes[BUBS_CELL_SLOPE];
        UNROLLED for (size_t gate = 0; gate < 4; gate++)
            store(steps->hidden + (row * 4 + gate) * units + first,
                  flushed((gate == BUBS_OUTPUT_SLOPE ? to_output : to_cell) * slopes[gate]), count);
        store(steps->cell + row * units + first, flushed(to_cell * slopes[BUBS_FORGET_SLOPE]), count);
        first += LANES;
    }
}
