/* The kernels for AVX2. Every processor that has it has F16C too. */
#if defined(__x86_64__)
#include <immintrin.h>

#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,f16c")))
#define WIDEN_FLOAT16(x) (f32) _mm256_cvtph_ps((__m128i)(x))
#define NARROW_FLOAT16(x) (halves) _mm256_cvtps_ph((__m256)(x), _MM_FROUND_TO_NEAREST_INT)

#include "datatype/kernel_template.h"

const struct kernel_set kernels_avx2 = {"AVX2", VECTOR_BYTES, {VECTOR_KERNELS}};
#endif
