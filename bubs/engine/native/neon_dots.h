/* The inner products on 64-bit Arm. HAS_DOTPROD allows the instruction that Armv8.2 added. */
#include <arm_neon.h>

INLINE ints dot16(ints sum, ints state, ints weights) {
    int16x8_t left = (int16x8_t)state, right = (int16x8_t)weights;
    int32x4_t low = vmull_s16(vget_low_s16(left), vget_low_s16(right));
    return sum + (ints)vpaddq_s32(low, vmull_high_s16(left, right));
}

INLINE ints dot8(ints sum, ints state, ints weights) {
    int8x16_t left = (int8x16_t)state, right = (int8x16_t)weights;
#ifdef HAS_DOTPROD
    return (ints)vdotq_s32((int32x4_t)sum, left, right);
#else
    /* Both sides stay within 127, so two products fit in 16 bits. */
    int16x8_t low = vmull_s8(vget_low_s8(left), vget_low_s8(right));
    return (ints)vpadalq_s16((int32x4_t)sum, vpaddq_s16(low, vmull_high_s8(left, right)));
#endif
}
