/* The kernels on 16-byte vectors, which every 64-bit processor has. */
#define VECTOR_BYTES 16
#define TARGET

#if defined(__aarch64__)
#include <arm_neon.h>

#define WIDEN_FLOAT16(x) (f32) vcvt_f32_f16((float16x4_t)(x))
#define NARROW_FLOAT16(x) (halves) vcvt_f16_f32((float32x4_t)(x))
#endif

#include "datatype/kernel_template.h"

const struct kernel_set kernels_portable = {"portable", VECTOR_BYTES, {VECTOR_KERNELS}};
