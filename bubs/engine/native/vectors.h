/* Vectors of LANES numbers, and the activations on them. A variant defines LANES first. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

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

/* exp(x) - 1, exact to a few bits near zero, where real models keep most of their states.
 * The clamp changes nothing above 1e-11, and keeps slow denormal numbers out of the states.
 * It lets NaN through, so that a broken model looks broken. */
INLINE floats expm1_clamped(floats x) {
    x = lesser(splat(25), larger(splat(-25), x));
    /* Adding 1.5 * 2^23 leaves the nearest integer in the low bits. */
    floats shifted = x * 1.44269504f + 12582912.0f;
    floats whole = shifted - 12582912.0f;
    floats r = x - whole * 0.693359375f + whole * 2.12194440e-4f;
    floats series = splat(1.0f / 720) + r * (1.0f / 5040);
    series = 1.0f / 120 + r * series;
    series = 1.0f / 24 + r * series;
    series = 1.0f / 6 + r * series;
    series = 0.5f + r * series;
    floats power = (floats)((((ints)shifted + 127) & 255) << 23);
    return power * (r + r * r * series) + (power - 1.0f);
}

/* sigmoid(gate) * tanh(value) with one division, from expm1(-gate) and expm1(2 * value). */
INLINE floats gated_tanh(floats gate_growth, floats value_growth) {
    return value_growth / ((value_growth + 2.0f) * (gate_growth + 2.0f));
}
