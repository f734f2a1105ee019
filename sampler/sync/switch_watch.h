/* Tells a thread, without a system call, that it has kept its core.
 *
 * glibc registers an area for restartable sequences in each thread. The kernel clears the pointer
 * there when it switches the thread out or signals it, so the thread points it at an empty sequence
 * and looks again later. Any other user of the area overwrites it, which reads as a switch. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The start of the kernel's struct rseq. */
typedef volatile struct {
    uint32_t cpu_at_start;
    int32_t cpu; /* negative unless the area is registered */
    uint64_t sequence;
} SwitchWatch;

/* Where a thread's area lies from its thread pointer; 0 where glibc has none. By name, since a
 * reference would tie the preloaded library to one dynamic linker. */
static inline ptrdiff_t switch_watch_offset(void)
{
    const unsigned *size = dlsym(RTLD_DEFAULT, "__rseq_size");
    const ptrdiff_t *offset = dlsym(RTLD_DEFAULT, "__rseq_offset");
    (void)dlerror();
    return size && offset && *size >= sizeof(SwitchWatch) ? *offset : 0;
}

/* NULL for an offset of 0. */
static inline SwitchWatch *switch_watch_at(ptrdiff_t offset)
{
    return offset ? (SwitchWatch *)((char *)__builtin_thread_pointer() + offset) : NULL;
}

/* The kernel's struct rseq_cs. It wants glibc's signature just before the place to restart at. */
static inline uint64_t switch_watch_sequence(void)
{
    static const uint32_t signature[2] = {0x53053053};
    static const struct {
        _Alignas(32) uint64_t version_and_flags;
        const void *start;
        uint64_t length;
        const void *restart;
    } empty = {.start = &signature[1], .restart = &signature[1]};
    return (uintptr_t)&empty;
}

static inline void switch_watch_arm(SwitchWatch *watch)
{
    if (watch)
        watch->sequence = switch_watch_sequence();
}

/* Whether the thread has run without a break since it was armed, in the same source file. */
static inline bool switch_watch_is_intact(SwitchWatch *watch)
{
    return watch && watch->cpu >= 0 && watch->sequence == switch_watch_sequence();
}
