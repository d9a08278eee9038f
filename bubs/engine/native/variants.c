/* Which kernels this processor can run. */
#include "kernel.h"

extern const bubs_variant bubs_portable, bubs_avx2, bubs_avx512, bubs_dotprod;

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

const bubs_variant *bubs_variant_at(size_t index) {
    const bubs_variant *usable[3];
    size_t count = 0;
#if defined(__x86_64__)
    int has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#if defined(BUBS_EMULATE_AVX512)
    usable[count++] = &bubs_avx512;
#else
    if (has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vnni"))
        usable[count++] = &bubs_avx512;
#endif
    if (has_avx2) usable[count++] = &bubs_avx2;
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
    usable[count++] = &bubs_dotprod;
#elif defined(__aarch64__) && defined(__linux__)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) usable[count++] = &bubs_dotprod;
#endif
    usable[count++] = &bubs_portable;
    return index < count ? usable[index] : NULL;
}
