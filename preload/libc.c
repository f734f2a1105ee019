/* Finds the functions of libc.h all at once and early, because a later look-up would need the
 * dynamic linker's lock, which a waiting thread may hold. */
#include "preload/libc.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>

#pragma weak dlvsym

static Libc functions;
static atomic_bool are_found;

bool libc_is_gnu(void)
{
    return dlvsym != NULL;
}

void *libc_object_of(const void *function)
{
    Dl_info info;
    return function && dladdr(function, &info) ? info.dli_fbase : NULL;
}

/* A look-up by version skips the stand-ins that have none, such as ThreadSanitizer's. */
static void *find_present_version(const char *name)
{
    void *next = dlsym(RTLD_NEXT, name);
    void *versioned = libc_is_gnu() ? dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2") : next;
    if (next == versioned)
        return next;
    bool is_watched = libc_object_of(next) != libc_object_of(versioned);
    functions.is_watched |= is_watched;
    return is_watched ? next : versioned;
}

/* Runs before there is a second thread, since pthread_create() comes through here. */
__attribute__((constructor)) static void find_functions(void)
{
    if (atomic_load(&are_found))
        return;
#define FIND(name) functions.name = dlsym(RTLD_NEXT, #name);
#define FIND_VERSION(name) functions.name = find_present_version(#name);
    LIBC_FUNCTIONS(FIND)
    LIBC_VERSIONED_FUNCTIONS(FIND_VERSION)
    atomic_store(&are_found, true);
}

const Libc *libc(void)
{
    if (!atomic_load_explicit(&are_found, memory_order_acquire))
        find_functions();
    return &functions;
}
