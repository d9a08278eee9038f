/* The inner products in plain vector arithmetic, for any processor. */
typedef uint32_t unsigned_ints __attribute__((vector_size(4 * LANES)));

/* The `index`th signed field of `bits` bits in each word. */
INLINE ints field(ints words, int bits, int index) {
    return (ints)((unsigned_ints)words << (32 - bits * (index + 1))) >> (32 - bits);
}

INLINE ints dot16(ints sum, ints state, ints weights) {
    UNROLLED for (int index = 0; index < 2; index++)
        sum += field(state, 16, index) * field(weights, 16, index);
    return sum;
}

INLINE ints dot8(ints sum, ints state, ints weights) {
    UNROLLED for (int index = 0; index < 4; index++)
        sum += (field(state, 8, index) & (INT8_ZERO_POINT ? 255 : -1)) * field(weights, 8, index);
    return sum;
}
