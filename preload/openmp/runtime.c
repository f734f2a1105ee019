/* A runtime that the program was linked with serves every caller. Otherwise the caller's own
 * dependencies are searched, once for each calling object. No object is held open, so what was
 * found is forgotten when the program unloads the caller or its runtime. */
#include "preload/openmp/runtime.h"

#include "preload/code_range.h"
#include "preload/journal.h"

#include <dlfcn.h>
#include <stdatomic.h>

enum { CALLER_LIMIT = 256 };

typedef struct {
    atomic_bool is_taken;
    _Atomic uintptr_t start, end; /* of its code; `end` is 0 until the rest is set */
    CodeRange runtime_code;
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

static bool is_present(const Runtime *runtime)
{
    return runtime && runtime->real_omp_set_lock;
}

static bool read_runtime(void *scope, Runtime *runtime)
{
    void *base = libc_object_of(dlsym(scope, "omp_set_lock"));
    bool is_found = base && base != libc_object_of((void *)runtime_prefer);
    if (is_found) {
#define FIND(name) runtime->real_##name = dlsym(scope, #name);
        RUNTIME_FUNCTIONS(FIND)
        runtime->is_llvm = libc_object_of(runtime->real___kmpc_dispatch_next_4) == base;
    }
    /* The program must not find our failed look-ups in dlerror(). */
    (void)dlerror();
    return is_found;
}

/* A failed look-up allocates, which a sandbox may forbid; unrecorded, it can wait for a caller. */
__attribute__((constructor)) static void find_linked_runtime(void)
{
    atomic_store(&is_linked, journal_attach() && read_runtime(RTLD_NEXT, &linked_runtime));
}

static void read_runtime_of_caller(const char *path, Runtime *runtime)
{
    void *handle = path && *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (handle) {
        read_runtime(handle, runtime);
        libc()->dlclose(handle);
    }
}

static Caller *take_caller(void)
{
    for (unsigned index = 0; index < CALLER_LIMIT; index++) {
        if (atomic_exchange(&callers[index].is_taken, true))
            continue;
        unsigned count = atomic_load(&caller_count);
        while (count <= index && !atomic_compare_exchange_weak(&caller_count, &count, index + 1))
            continue;
        return &callers[index];
    }
    return NULL;
}

static const Caller *add_caller(uintptr_t address)
{
    Caller *caller = take_caller();
    if (!caller)
        return NULL;
    CodeRange code = code_range_at(address);
    if (!read_runtime(RTLD_NEXT, &caller->runtime))
        read_runtime_of_caller(code.path, &caller->runtime);
    caller->runtime_code = code_range_at((uintptr_t)caller->runtime.real_omp_set_lock);
    atomic_store(&caller->start, code.start);
    atomic_store(&caller->end, code.end);
    return caller;
}

/* With an address of 0, the first caller that has a runtime. */
static const Caller *known_caller(uintptr_t address)
{
    for (unsigned i = 0; i < atomic_load(&caller_count); i++) {
        const Caller *caller = &callers[i];
        uintptr_t end = atomic_load(&caller->end);
        bool fits = address ? address >= atomic_load(&caller->start) && address < end
                            : end && is_present(&caller->runtime);
        if (fits && atomic_load(&caller->end) == end)
            return caller;
    }
    return NULL;
}

static bool is_still_loaded(uintptr_t start, uintptr_t end)
{
    CodeRange code = code_range_at(start);
    return code.start == start && code.end == end;
}

/* Another object may take the same addresses, and use another runtime. */
EXPORTED int dlclose(void *handle)
{
    int result = libc()->dlclose(handle);
    for (unsigned i = 0; i < atomic_load(&caller_count); i++) {
        Caller *caller = &callers[i];
        uintptr_t end = atomic_load(&caller->end);
        if (end == 0 || (is_still_loaded(atomic_load(&caller->start), end) &&
                         is_still_loaded(caller->runtime_code.start, caller->runtime_code.end)))
            continue;
        if (atomic_compare_exchange_strong(&caller->end, &end, 0)) {
            caller->runtime.real_omp_set_lock = NULL;
            atomic_store(&caller->is_taken, false);
        }
    }
    return result;
}

static Runtime fallback_runtime;

static void load_fallback_runtime(void)
{
    void *handle = dlopen("libomp.so.5", RTLD_LAZY | RTLD_NOLOAD);
    handle = handle ? handle : dlopen("libgomp.so.1", RTLD_LAZY);
    if (handle)
        read_runtime(handle, &fallback_runtime);
}

const Runtime *runtime_of(uintptr_t address)
{
    if (atomic_load_explicit(&is_linked, memory_order_acquire))
        return &linked_runtime;
    const Caller *caller = known_caller(address);
    if (!caller)
        caller = add_caller(address);
    if (caller && is_present(&caller->runtime))
        return &caller->runtime;
    if (is_present(preferred))
        return preferred;
    caller = known_caller(0);
    if (caller)
        return &caller->runtime;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_fallback_runtime);
    return &fallback_runtime;
}
