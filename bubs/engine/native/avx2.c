/* x86 with AVX2 and FMA. */
#if defined(__x86_64__)
#include <immintrin.h>

#include "target.h"
TARGET_BEGIN("avx2,fma")

#define VARIANT bubs_avx2
#define NAME "avx2"
#define LANES 8
#define TILE_ROWS 6
#define TILE_GATES 2
#define INT8_ZERO_POINT 128
#define PRODUCT8 product8
#define LARGER _mm256_max_ps
#define LESSER _mm256_min_ps
#include "vectors.h"

/* In assembly, because compilers reorder the intrinsics until the sums no longer fit. */
INLINE ints dot16(ints sum, ints state, ints weights) {
    ints products;
    __asm__("vpmaddwd %2, %3, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=&x"(products)
            : "x"(state), "x"(weights));
    return sum;
}

/* The three instructions of an int8 product, volatile so that they keep the order given. */
INLINE __m256i multiply_pairs(ints state, ints weights) {
    __m256i products;
    __asm__ volatile("vpmaddubsw %2, %1, %0" : "=x"(products) : "x"(state), "x"(weights));
    return products;
}

INLINE __m256i add_narrow(__m256i narrow, __m256i products) {
    __asm__ volatile("vpaddw %1, %0, %0" : "+x"(narrow) : "x"(products));
    return narrow;
}

INLINE __m256i add_widened(__m256i wide, __m256i narrow) {
    /* In memory, since no register is left for it. */
    static const int16_t ones[16] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    __asm__ volatile("vpmaddwd %2, %1, %1\n\tvpaddd %1, %0, %0"
                     : "+x"(wide), "+x"(narrow)
                     : "m"(ones));
    return wide;
}

/* Sums a pair of gates for up to three rows of a tile, from row `top` on.
 *
 * Widening each product to 32 bits would make int8 no faster than int16. So four words are added
 * in 16 bits first, and pack.c scales the weights so that this cannot overflow. */
INLINE void narrow_product(int top, int rows, int first_gate, const word *states, const ints *panel,
                           size_t words, ints sums[][4]) {
    __m256i wide[3][2], narrow[3][2];
    UNROLLED for (int row = 0; row < rows; row++)
        wide[row][0] = wide[row][1] = _mm256_setzero_si256();
    const ints *weights = panel + first_gate * words;
    for (const word *end = states + words * TILE_ROWS; states < end; states += 4 * TILE_ROWS) {
        UNROLLED for (int at = 0; at < 4; at++) {
            ints loaded[2] = {weights[2 * at], weights[2 * at + 1]};
            if (top == 0) __builtin_prefetch((const char *)(weights + 2 * at) + 2048);
            UNROLLED for (int row = 0; row < rows; row++) {
                ints state = states[at * TILE_ROWS + top + row] - (ints){0};
                UNROLLED for (int gate = 0; gate < 2; gate++) {
                    __m256i products = multiply_pairs(state, loaded[gate]);
                    narrow[row][gate] = at ? add_narrow(narrow[row][gate], products) : products;
                }
            }
        }
        weights += 8;
        UNROLLED for (int row = 0; row < rows; row++)
            UNROLLED for (int gate = 0; gate < 2; gate++)
                wide[row][gate] = add_widened(wide[row][gate], narrow[row][gate]);
    }
    UNROLLED for (int row = 0; row < rows; row++)
        UNROLLED for (int gate = 0; gate < 2; gate++)
            sums[top + row][first_gate + gate] = (ints)wide[row][gate];
}

/* The sums of both widths fit in the registers for half a tile. */
INLINE void product8(int rows, const word *states, const ints *panel, size_t words,
                     ints sums[][4]) {
    int upper = rows > 3 ? (rows + 1) / 2 : rows;
    for (int gate = 0; gate < 4; gate += 2) {
        narrow_product(0, upper, gate, states, panel, words, sums);
        if (upper < rows) narrow_product(upper, rows - upper, gate, states, panel, words, sums);
    }
}

#include "step.h"
TARGET_END
#endif
