/* 64-bit Arm with the dot product instruction: Apple silicon, Graviton 2 and later. */
#if defined(__aarch64__)
#include <arm_neon.h>

#include "target.h"
#if defined(__clang__)
TARGET_BEGIN("dotprod")
#else
TARGET_BEGIN("arch=armv8.2-a+dotprod")
#endif

#define VARIANT bubs_dotprod
#define NAME "dotprod"
#define LANES 4
#define TILE_ROWS 5
#define TILE_GATES 4
#define INT8_ZERO_POINT 0
#define HAS_DOTPROD
#include "vectors.h"

#include "neon_dots.h"
#include "step.h"
TARGET_END
#endif
