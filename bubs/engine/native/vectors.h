/* Vectors of LANES numbers, and the activations on them. A variant defines LANES first. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef float floats __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * LANES), may_alias));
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

/* exp(x) - 1, exact to a few bits near zero, where real models keep most of their states.
 * The clamp changes nothing above 1e-11, and keeps slow denormal numbers out of the states. */
INLINE floats expm1_clamped(floats x) {
    x = choose(x > splat(-25), x, splat(-25));
    x = choose(x < splat(25), x, splat(25));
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

/* sigmoid(gate) * tanh(value), with one division. */
INLINE floats gated_tanh(floats gate, floats value) {
    floats growth = expm1_clamped(value + value);
    return growth / ((growth + 2.0f) * (expm1_clamped(-gate) + 2.0f));
}
