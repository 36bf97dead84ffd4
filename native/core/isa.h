// Naming and choosing the copies of a `_simd.c` file, which is compiled once per path.
#ifndef RTK_CORE_ISA_H
#define RTK_CORE_ISA_H

#include "retick/base.h"

#define RTK_ISA_JOIN_(name, path) name##_##path
#define RTK_ISA_JOIN(name, path) RTK_ISA_JOIN_(name, path)
#define RTK_ISA_SYMBOL(name) RTK_ISA_JOIN(name, RTK_ISA)

// A build that will run where there is no AVX-512 can save the time of compiling that path.
#ifndef RTK_HAVE_AVX512_PATH
#define RTK_HAVE_AVX512_PATH 1
#endif

#if defined(RTK_HAVE_X86_PATHS) && !RTK_HAVE_AVX512_PATH
#define RTK_ISA_DECLARE(type, name) extern const type name##_baseline, name##_avx2
#define RTK_ISA_SELECT(isa, name) ((isa) == RTK_ISA_AVX2 ? &name##_avx2 : &name##_baseline)
#elif defined(RTK_HAVE_X86_PATHS)
#define RTK_ISA_DECLARE(type, name) extern const type name##_baseline, name##_avx2, name##_avx512
#define RTK_ISA_SELECT(isa, name)                                                                  \
    ((isa) == RTK_ISA_AVX512 ? &name##_avx512                                                      \
     : (isa) == RTK_ISA_AVX2 ? &name##_avx2                                                        \
                             : &name##_baseline)
#else
#define RTK_ISA_DECLARE(type, name) extern const type name##_baseline
#define RTK_ISA_SELECT(isa, name) ((void)(isa), &name##_baseline)
#endif

#endif
