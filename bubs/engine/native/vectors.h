/* Vectors of LANES numbers, and the activations on them. A variant defines LANES first. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#define EACH_OF_FOUR(at) UNROLLED for (size_t at = 0; at < 4; at++)

typedef float floats __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * LANES), may_alias));
typedef uint32_t unsigned_ints __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t word __attribute__((may_alias));

INLINE floats splat(float value) { return value - (floats){0}; }

/* `count` is below LANES only in a layer's last panel. */
INLINE floats load(const float *source, size_t count) {
    floats result = {0};
    if (count == LANES)
        memcpy(&result, source, sizeof result);
    else
        memcpy(&result, source, count * sizeof(float));
    return result;
}

INLINE void store(float *target, floats values, size_t count) {
    if (count == LANES)
        memcpy(target, &values, sizeof values);
    else
        memcpy(target, &values, count * sizeof(float));
}

INLINE floats choose(ints mask, floats yes, floats no) {
    return (floats)((mask & (ints)yes) | (~mask & (ints)no));
}

/* Both give `b` if either is NaN, as x86's instructions do, which a variant may name. */
#ifndef LARGER
#define LARGER(a, b) choose(a > b, a, b)
#define LESSER(a, b) choose(a < b, a, b)
#endif
INLINE floats larger(floats a, floats b) { return LARGER(a, b); }
INLINE floats lesser(floats a, floats b) { return LESSER(a, b); }

INLINE floats magnitude(floats x) { return (floats)((ints)x & INT32_MAX); }

/* Replaces each x with exp(factor * x) - 1, exact to a few bits near zero, where real models keep
 * most of their states. One such chain of operations would mostly wait, so four take turns.
 * The clamp changes nothing above 1e-11, and keeps slow denormal numbers out of the states.
 * It lets NaN through, so that a broken model looks broken. */
INLINE void expm1_clamped(floats x[4], const float factors[4]) {
    /* (2^r - 1) / r for r within 0.5, to 1e-8: Chebyshev's interpolation, highest power first. */
    static const float series[] = {0.000154531629f, 0.00133908634f, 0.00961808256f,
                                   0.0555035711f,   0.240226508f,   0.693147188f};
    /* Adding 1.5 * 2^23 leaves the nearest integer in the low bits, here with a float's bias. */
    const float shift = 12582912.0f + 127, log2_e = 1.44269504f;
    floats shifted[4], rest[4], sum[4];
    EACH_OF_FOUR(at) {
        float limit = 25 / fabsf(factors[at]);
        x[at] = lesser(splat(limit), larger(splat(-limit), x[at]));
    }
    EACH_OF_FOUR(at) shifted[at] = x[at] * (factors[at] * log2_e) + shift;
    EACH_OF_FOUR(at) rest[at] = x[at] * (factors[at] * log2_e) - (shifted[at] - shift);
    EACH_OF_FOUR(at) sum[at] = splat(series[0]);
    UNROLLED for (size_t term = 1; term < sizeof series / sizeof *series; term++)
        EACH_OF_FOUR(at) sum[at] = sum[at] * rest[at] + series[term];
    EACH_OF_FOUR(at) {
        floats power = (floats)((unsigned_ints)shifted[at] << 23);
        x[at] = power * rest[at] * sum[at] + (power - 1.0f);
    }
}

/* sigmoid(gate) * tanh(value) with one division, from expm1(-gate) and expm1(2 * value). */
INLINE floats gated_tanh(floats gate_growth, floats value_growth) {
    return value_growth / ((value_growth + 2.0f) * (gate_growth + 2.0f));
}
