/* The library routines whose instructions would mislead the analysis, such as malloc's own
 * bookkeeping. Their effects come from static/ir/library.h; this adds what only a trace needs, such
 * as the size of an allocation. All other routines are traced like the program's code. */
#include "trace/code/code.h"

#include <string.h>

enum { NONE = ROUTINE_NO_ARGUMENT, FILE_BYTES = 472 };

#define ALLOCATES(first, second) .role = ROLE_ALLOCATES, .bytes = 1, .factors = {first, second}

static const struct {
    const char *names;
    RoutineModel model;
} FAMILIES[] = {
    {" malloc valloc pvalloc _Znwm _Znam _ZnwmSt11align_val_t _ZnamSt11align_val_t __rust_alloc "
     "__rust_alloc_zeroed ",
     {ALLOCATES(0, NONE)}},
    {" calloc ", {ALLOCATES(0, 1)}},
    {" realloc aligned_alloc memalign ", {ALLOCATES(1, NONE)}},
    {" __rust_realloc ", {ALLOCATES(3, NONE)}},
    {" posix_memalign ", {ALLOCATES(2, NONE), .returns_status = true}},
    /* The C library keeps a list of its streams. */
    {" fopen fopen64 fdopen tmpfile ",
     {.role = ROLE_ALLOCATES, .bytes = FILE_BYTES, .factors = {NONE, NONE}}},
    {" fclose ", {.role = ROLE_RELEASES}},
    {" _Unwind_RaiseException _Unwind_Resume _Unwind_Resume_or_Rethrow pthread_once call_once "
     "__tls_get_addr __cxa_atexit ",
     {.role = ROLE_UNSEEN}},
    {" pthread_mutex_lock pthread_mutex_trylock pthread_rwlock_rdlock pthread_rwlock_wrlock ",
     {.role = ROLE_LOCKS}},
    {" pthread_mutex_unlock pthread_rwlock_unlock ", {.role = ROLE_UNLOCKS}},
    {" _gfortran_st_read _gfortran_st_write ", {.role = ROLE_STARTS_FORTRAN_IO}},
    {" _gfortran_st_read_done _gfortran_st_write_done ", {.role = ROLE_ENDS_FORTRAN_IO}},
    {" __cxa_guard_acquire ", {.role = ROLE_STARTS_ONCE}},
    {" __cxa_guard_release __cxa_guard_abort ", {.role = ROLE_ENDS_ONCE}},
};

/* It looks for the end of a string, or a difference, and copies no counted bytes. */
static bool scans(const LibraryRoutine *routine)
{
    bool reads = false, writes = false, reads_string = false;
    for (int i = 0; i < ROUTINE_MAX_EFFECTS; i++) {
        const RoutineEffect *effect = &routine->effects[i];
        reads |= effect->reads;
        writes |= effect->writes;
        reads_string |= effect->reads && effect->bytes == 0;
    }
    return reads_string || (reads && !writes);
}

static RoutineRole role_of(const LibraryRoutine *routine)
{
    switch (routine->kind) {
    case ROUTINE_RELEASE:
        return ROLE_RELEASES;
    case ROUTINE_STATE:
        return ROLE_KEEPS_STATE;
    case ROUTINE_IO:
        return ROLE_DOES_IO;
    case ROUTINE_PURE:
        return scans(routine) ? ROLE_SCANS : ROLE_NONE;
    default:
        return ROLE_NONE;
    }
}

RoutineModel routine_model(const char *symbol)
{
    const LibraryRoutine *routine = library_routine(symbol);
    const char *name = routine && !strchr(routine->name, '*') ? routine->name : symbol;
    g_autofree char *word = g_strconcat(" ", name, " ", NULL);
    RoutineModel model = {.role = routine ? role_of(routine) : ROLE_NONE};
    for (size_t i = 0; i < G_N_ELEMENTS(FAMILIES); i++)
        if (strstr(FAMILIES[i].names, word))
            model = FAMILIES[i].model;
    model.name = g_intern_string(name);
    model.effects = routine;
    return model;
}
