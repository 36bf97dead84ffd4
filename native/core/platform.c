#define _GNU_SOURCE

#include "core/platform.h"

#include <sched.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

bool rtk_isa_available(rtk_isa isa)
{
#ifdef RTK_HAVE_X86_PATHS
    __builtin_cpu_init();
    if (isa == RTK_ISA_AVX2) {
        return __builtin_cpu_supports("avx2");
    }
    if (isa == RTK_ISA_AVX512) {
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    }
#endif
    return isa == RTK_ISA_AUTO || isa == RTK_ISA_BASELINE;
}

rtk_isa rtk_isa_best(void)
{
    if (rtk_isa_available(RTK_ISA_AVX512)) {
        return RTK_ISA_AVX512;
    }
    return rtk_isa_available(RTK_ISA_AVX2) ? RTK_ISA_AVX2 : RTK_ISA_BASELINE;
}

#if defined(__x86_64__)

// The x87 unit is set too: we never use it, but the C library reads its rounding mode from there.
enum {
    PINNED_MXCSR = 0x1F80,
    MXCSR_FLAGS = 0x3F,
    PINNED_X87 = 0x037F
};

uint64_t rtk_floats_pin(void)
{
    uint32_t mxcsr;
    uint16_t x87;
    __asm__ volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(mxcsr), "=m"(x87));
    if ((mxcsr & ~(uint32_t)MXCSR_FLAGS) != PINNED_MXCSR || x87 != PINNED_X87) {
        rtk_floats_restore((uint64_t)PINNED_X87 << 32 | PINNED_MXCSR);
    }
    return (uint64_t)x87 << 32 | mxcsr;
}

void rtk_floats_restore(uint64_t saved)
{
    uint32_t mxcsr = (uint32_t)saved;
    uint16_t x87 = (uint16_t)(saved >> 32);
    __asm__ volatile("ldmxcsr %0\n\tfldcw %1" : : "m"(mxcsr), "m"(x87) : "memory");
}

#elif defined(__aarch64__) || defined(__riscv)

#ifdef __aarch64__
#define READ_CONTROL "mrs %0, fpcr"
#define WRITE_CONTROL "msr fpcr, %0"
#else
#define READ_CONTROL "frcsr %0"
#define WRITE_CONTROL "fscsr %0"
#endif

uint64_t rtk_floats_pin(void)
{
    unsigned long saved;
    __asm__ volatile(READ_CONTROL : "=r"(saved));
    if (saved != 0) {
        rtk_floats_restore(0);
    }
    return saved;
}

void rtk_floats_restore(uint64_t saved)
{
    __asm__ volatile(WRITE_CONTROL : : "r"((unsigned long)saved) : "memory");
}

#elif defined(__wasm__)

// WebAssembly has one floating-point environment, and it is ours.
uint64_t rtk_floats_pin(void)
{
    return 0;
}

void rtk_floats_restore(uint64_t saved)
{
    (void)saved;
}

#else
#error "Retick cannot pin this processor's floating-point environment"
#endif

uint32_t rtk_processor_count(void)
{
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        return (uint32_t)CPU_COUNT(&allowed);
    }
#endif
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count < 1 ? 1 : (uint32_t)count;
}

void rtk_prefer_huge_pages(void *memory, size_t size)
{
#ifdef MADV_HUGEPAGE
    const size_t huge_page = (size_t)2 << 20;
    size_t lead = -(uintptr_t)memory % huge_page;
    if (size >= lead + huge_page) {
        madvise((char *)memory + lead, (size - lead) / huge_page * huge_page, MADV_HUGEPAGE);
    }
#else
    (void)memory;
    (void)size;
#endif
}

uint64_t rtk_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * RTK_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void rtk_sleep_ns(uint64_t duration_ns)
{
    struct timespec duration = {.tv_sec = (time_t)(duration_ns / RTK_NS_PER_SECOND),
                                .tv_nsec = (long)(duration_ns % RTK_NS_PER_SECOND)};
    nanosleep(&duration, NULL);
}
