/* x86 with AVX-512 and VNNI. */
#if defined(__x86_64__)
#include "target.h"
#if !defined(BUBS_EMULATE_AVX512)
TARGET_BEGIN("avx2,fma,avx512f,avx512bw,avx512vnni")
#endif

#define VARIANT bubs_avx512
#define NAME "avx512"
#define LANES 16
#define TILE_ROWS 6
#define TILE_GATES 4
#define INT8_ZERO_POINT 128
#include "vectors.h"

#if defined(BUBS_EMULATE_AVX512)
/* Lets the tests run this variant's layout and tiles on a processor without the instructions. */
#include "plain_dots.h"
#include "step.h"
#else
/* In assembly, because GCC 12 copies and spills the sums around these two intrinsics. */
INLINE ints dot16(ints sum, ints state, ints weights) {
    __asm__("vpdpwssd %[weights], %[state], %[sum]"
            : [sum] "+v"(sum)
            : [state] "v"(state), [weights] "v"(weights));
    return sum;
}

INLINE ints dot8(ints sum, ints state, ints weights) {
    __asm__("vpdpbusd %[weights], %[state], %[sum]"
            : [sum] "+v"(sum)
            : [state] "v"(state), [weights] "v"(weights));
    return sum;
}

#include "step.h"
TARGET_END
#endif
#endif
