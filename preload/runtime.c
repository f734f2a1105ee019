/* A runtime that the program was linked with serves every caller. Otherwise the caller's own
 * dependencies are searched, once for each calling object. */
#include "preload/runtime.h"

#include "preload/code_range.h"
#include "preload/libc.h"

#include <dlfcn.h>
#include <stdatomic.h>

enum { CALLER_LIMIT = 256 };

typedef struct {
    atomic_bool is_ready;
    CodeRange code;
    bool has_runtime;
    Runtime runtime;
} Caller;

static Runtime linked_runtime;
static atomic_bool is_linked;
static Caller callers[CALLER_LIMIT];
static atomic_uint caller_count;
static THREAD_LOCAL const Runtime *preferred;

void runtime_prefer(const Runtime *runtime)
{
    preferred = runtime;
}

static void *base_of(void *function)
{
    Dl_info info;
    return function && dladdr(function, &info) ? info.dli_fbase : NULL;
}

static bool read_runtime(void *scope, Runtime *runtime)
{
    void *base = base_of(dlsym(scope, "omp_set_lock"));
    bool is_found = base && base != base_of((void *)runtime_prefer);
    if (is_found) {
#define FIND(name) runtime->real_##name = dlsym(scope, #name);
        RUNTIME_FUNCTIONS(FIND)
        runtime->is_llvm = base_of(runtime->real___kmpc_dispatch_next_4) == base;
    }
    /* The program must not find our failed look-ups in dlerror(). */
    (void)dlerror();
    return is_found;
}

__attribute__((constructor)) static void find_linked_runtime(void)
{
    atomic_store(&is_linked, read_runtime(RTLD_NEXT, &linked_runtime));
}

/* The object stays open, so that no other can take its addresses or its runtime's. */
static bool read_runtime_of_object(const char *path, int mode, Runtime *runtime)
{
    void *handle = path && *path ? dlopen(path, RTLD_LAZY | mode) : NULL;
    return handle && read_runtime(handle, runtime);
}

static const Caller *add_caller(uintptr_t address)
{
    if (atomic_load(&caller_count) >= CALLER_LIMIT)
        return NULL;
    unsigned index = atomic_fetch_add(&caller_count, 1);
    if (index >= CALLER_LIMIT)
        return NULL;
    Caller *caller = &callers[index];
    caller->code = code_range_at(address);
    caller->has_runtime = read_runtime(RTLD_NEXT, &caller->runtime) ||
                          read_runtime_of_object(caller->code.path, RTLD_NOLOAD, &caller->runtime);
    atomic_store(&caller->is_ready, true);
    return caller;
}

/* With an address of 0, the first caller that has a runtime. */
static const Caller *known_caller(uintptr_t address)
{
    for (unsigned i = 0; i < atomic_load(&caller_count) && i < CALLER_LIMIT; i++) {
        const Caller *caller = &callers[i];
        if (!atomic_load(&caller->is_ready))
            continue;
        if (address ? address >= caller->code.start && address < caller->code.end
                    : caller->has_runtime)
            return caller;
    }
    return NULL;
}

static Runtime fallback_runtime;

static void load_fallback_runtime(void)
{
    if (!read_runtime_of_object("libomp.so.5", RTLD_NOLOAD, &fallback_runtime))
        read_runtime_of_object("libgomp.so.1", 0, &fallback_runtime);
}

const Runtime *runtime_of(uintptr_t address)
{
    if (atomic_load_explicit(&is_linked, memory_order_acquire))
        return &linked_runtime;
    const Caller *caller = known_caller(address);
    if (!caller)
        caller = add_caller(address);
    if (caller && caller->has_runtime)
        return &caller->runtime;
    if (preferred)
        return preferred;
    caller = known_caller(0);
    if (caller)
        return &caller->runtime;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_fallback_runtime);
    return &fallback_runtime;
}
