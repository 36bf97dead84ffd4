// What the core needs from the processor and the operating system, threads apart.
#ifndef RTK_CORE_PLATFORM_H
#define RTK_CORE_PLATFORM_H

#include "retick/base.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Retick hashes columns as they lie in memory, so it needs a little-endian processor"
#endif

#define RTK_NS_PER_SECOND UINT64_C(1000000000)

rtk_isa rtk_isa_best(void);
uint32_t rtk_processor_count(void);
/// Never 0.
long rtk_process_id(void);
/// Scattered reads of a large column spend most of their time finding its pages. It is only a hint.
void rtk_prefer_huge_pages(void *memory, size_t size);
uint64_t rtk_now_ns(void);
/// May return early when a signal arrives.
void rtk_sleep_ns(uint64_t duration_ns);

#endif
