#define _GNU_SOURCE
#define _DARWIN_C_SOURCE

#include "core/platform.h"

#include <stdatomic.h>
#include <time.h>

#if defined(_WIN32)
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#include <unistd.h>
#endif
#ifdef __linux__
#include <sched.h>
#include <sys/mman.h>
#endif

#include "core/isa.h"
#include "retick/unstable/probe.h"

#ifdef RTK_HAVE_X86_PATHS

#include <cpuid.h>

// Asked directly, since not every compiler's runtime has __builtin_cpu_supports().
static rtk_isa ask_processor(void)
{
    const unsigned avx2_registers = 0x06, avx512_registers = 0xE6;
    const unsigned avx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL;
    unsigned a, b, c, d, saved_registers;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE) ||
        !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2)) {
        return RTK_ISA_BASELINE;
    }
    __asm__ volatile("xgetbv" : "=a"(saved_registers), "=d"(d) : "c"(0));
    if ((b & avx512) == avx512 && (saved_registers & avx512_registers) == avx512_registers &&
        RTK_HAVE_AVX512_PATH) {
        return RTK_ISA_AVX512;
    }
    return (saved_registers & avx2_registers) == avx2_registers ? RTK_ISA_AVX2 : RTK_ISA_BASELINE;
}

rtk_isa rtk_isa_best(void)
{
    // Kept, since a virtual machine takes tens of microseconds to answer.
    static atomic_int known = RTK_ISA_AUTO;
    int best = atomic_load_explicit(&known, memory_order_relaxed);
    if (best == RTK_ISA_AUTO) {
        best = ask_processor();
        atomic_store_explicit(&known, best, memory_order_relaxed);
    }
    return (rtk_isa)best;
}

#else

rtk_isa rtk_isa_best(void)
{
    return RTK_ISA_BASELINE;
}

#endif

bool rtk_isa_available(rtk_isa isa)
{
    return (unsigned)isa <= (unsigned)rtk_isa_best();
}

#if defined(__x86_64__)

// The x87 unit is set too: we never use it, but the C library reads its rounding mode from there.
enum {
    PINNED_MXCSR = 0x1F80,
    MXCSR_FLAGS = 0x3F,
    PINNED_X87 = 0x037F
};

#define HOSTILE_CONTROL (UINT64_C(0x0B7F) << 32 | 0xDFC0)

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
#define HOSTILE_CONTROL 0x01400000
#else
#define READ_CONTROL "frcsr %0"
#define WRITE_CONTROL "fscsr %0"
#define HOSTILE_CONTROL 0x60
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
#define HOSTILE_CONTROL 0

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

uint64_t rtk_floats_hostile(void)
{
    return HOSTILE_CONTROL;
}

#ifdef _WIN32

uint32_t rtk_processor_count(void)
{
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return system.dwNumberOfProcessors;
}

long rtk_process_id(void)
{
    return (long)GetCurrentProcessId();
}

uint64_t rtk_now_ns(void)
{
    LARGE_INTEGER counter, frequency;
    QueryPerformanceCounter(&counter);
    QueryPerformanceFrequency(&frequency);
    uint64_t count = (uint64_t)counter.QuadPart, rate = (uint64_t)frequency.QuadPart;
    return count / rate * RTK_NS_PER_SECOND + count % rate * RTK_NS_PER_SECOND / rate;
}

void rtk_sleep_ns(uint64_t duration_ns)
{
    // Sleep() wakes only every 15.6 ms, which is a whole tick.
    HANDLE timer =
        CreateWaitableTimerExW(NULL, NULL, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    LARGE_INTEGER due = {.QuadPart = -(LONGLONG)(duration_ns / 100)};
    if (timer != NULL && SetWaitableTimer(timer, &due, 0, NULL, NULL, FALSE)) {
        WaitForSingleObject(timer, INFINITE);
    } else {
        Sleep((DWORD)(duration_ns / 1000000));
    }
    if (timer != NULL) {
        CloseHandle(timer);
    }
}

#else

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

long rtk_process_id(void)
{
#ifdef __wasi__
    return 1;
#else
    return (long)getpid();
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

#endif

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
