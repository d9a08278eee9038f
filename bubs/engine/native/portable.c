/* Any processor, through 128-bit vectors. On 64-bit Arm these are NEON's. */
#define VARIANT bubs_portable
#define NAME "portable"
#define LANES 4
#define INT8_ZERO_POINT 0
#include "vectors.h"

#if defined(__aarch64__)
#define TILE_ROWS 5
#define TILE_GATES 4
#include "neon_dots.h"
#else
#define TILE_ROWS 4
#define TILE_GATES 2
#include "plain_dots.h"
#endif

#include "step.h"
