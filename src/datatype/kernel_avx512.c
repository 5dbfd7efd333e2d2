/* The kernels for AVX-512. */
#if defined(__x86_64__)
#include <immintrin.h>

#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq")))
#define WIDEN_FLOAT16(x) (f32) _mm512_cvtph_ps((__m256i)(x))
#define NARROW_FLOAT16(x) (halves) _mm512_cvtps_ph((__m512)(x), _MM_FROUND_TO_NEAREST_INT)

#include "datatype/kernel_template.h"

const struct kernel_set kernels_avx512 = {"AVX-512", VECTOR_BYTES, {VECTOR_KERNELS}};
#endif
