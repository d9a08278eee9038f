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

INLINE __m256i pairs(__m256i state, ints weights) {
    return _mm256_maddubs_epi16(state, (__m256i)weights);
}

/* Widening each product to 32 bits would make int8 no faster than int16. So four words are added
 * in 16 bits first, and pack.c scales the weights so that this cannot overflow. */
INLINE void product8(int rows, const word *states, const ints *panel, size_t words,
                     ints sums[][4]) {
    const __m256i ones = _mm256_set1_epi16(1);
    memset(sums, 0, (size_t)rows * sizeof *sums);
    for (int gate = 0; gate < 4; gate += 2) {
        const ints *weights = panel + gate * words;
        for (size_t index = 0; index < words; index += 4, weights += 8) {
            ints loaded[8];
            UNROLLED for (int at = 0; at < 8; at++) {
                loaded[at] = weights[at];
                if (at % 2 == 0) __builtin_prefetch((const char *)(weights + at) + 1024);
            }
            UNROLLED for (int row = 0; row < rows; row++) {
                __m256i narrow[2] = {{0}, {0}};
                UNROLLED for (int at = 0; at < 4; at++) {
                    __m256i state = _mm256_set1_epi32(states[(index + at) * TILE_ROWS + row]);
                    narrow[0] = _mm256_add_epi16(narrow[0], pairs(state, loaded[2 * at]));
                    narrow[1] = _mm256_add_epi16(narrow[1], pairs(state, loaded[2 * at + 1]));
                    /* Keeps the compiler from regrouping the sums, which spills weights. */
                    __asm__ volatile("" : "+x"(narrow[0]), "+x"(narrow[1]));
                }
                sums[row][gate] += (ints)_mm256_madd_epi16(narrow[0], ones);
                sums[row][gate + 1] += (ints)_mm256_madd_epi16(narrow[1], ones);
            }
        }
    }
}

#include "step.h"
TARGET_END
#endif
