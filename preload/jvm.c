/* HotSpot is built with frame pointers. */
#include "preload/jvm.h"

#include "preload/code_range.h"

#include <stdatomic.h>
#include <string.h>

enum { LARGEST_FRAME_BYTES = 512 };

static _Atomic uintptr_t code_start, code_size;

void jvm_look_at(uintptr_t routine)
{
    if (atomic_load(&code_size) > 0)
        return;
    CodeRange code = code_range_at(routine);
    if (code.path && strstr(code.path, "/libjvm.so")) {
        atomic_store(&code_start, code.start);
        atomic_store(&code_size, code.end - code.start);
    }
}

uintptr_t jvm_wait_site(uintptr_t site, void *const *frame)
{
    uintptr_t size = atomic_load(&code_size);
    void *const *outer = frame[0];
    if (site - atomic_load(&code_start) >= size ||
        (uintptr_t)outer - (uintptr_t)frame > LARGEST_FRAME_BYTES)
        return site;
    return (uintptr_t)outer[1] - 1;
}
