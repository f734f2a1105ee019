/* Stands in for libgomp's tasks. A task may run inside any wait, on any thread, so its body is
 * wrapped: the runtime gets a header followed by the task's own data, and runs run_task(). */
#include "preload/openmp/openmp.h"
#include "preload/openmp/runtime.h"

#include <string.h>

enum { FLAG_DEPEND = 1 << 3, FLAG_DETACH = 1 << 13 };
/* A taskloop's data begins with two bounds, which the runtime sets, and may go on with its
 * reductions, which the runtime reads. */
enum { BOUND_WORDS = 2, RUNTIME_WORDS = 3 };

typedef void Body(void *data);
typedef void Copier(void *destination, void *source);

typedef struct {
    uint64_t runtime_words[RUNTIME_WORDS];
    Body *body;
    Copier *copier;
    void *source; /* valid until the call that creates the task returns */
    long size, alignment, offset;
    bool has_bounds;
    OpenmpTask task;
} Header;

static void copy_task(void *destination, void *source)
{
    const Header *header = source;
    char *data = (char *)destination + header->offset;
    memcpy(destination, header, sizeof *header);
    if (header->copier)
        header->copier(data, header->source);
    else if (header->size > 0)
        memcpy(data, header->source, (size_t)header->size);
}

static void run_task(void *context)
{
    Header *header = context;
    char *data = (char *)context + header->offset;
    if (header->has_bounds)
        memcpy(data, header->runtime_words, BOUND_WORDS * sizeof(uint64_t));
    openmp_begin_task(&header->task, (uintptr_t)header->body);
    header->body(data);
    openmp_end_task(&header->task);
    if (!header->task.was_waiting)
        journal_leave_glance(journal_inside());
}

static Header wrap(Body *body, void *data, Copier *copier, long size, long alignment)
{
    Header header = {.body = body, .copier = copier, .source = data, .size = size};
    header.alignment = alignment > (long)_Alignof(Header) ? alignment : (long)_Alignof(Header);
    header.offset = ((long)sizeof header + header.alignment - 1) & -header.alignment;
    return header;
}

EXPORTED void GOMP_task(Body *body, void *data, Copier *copier, long size, long alignment,
                        bool may_defer, unsigned flags, void **dependences, int priority,
                        void *detach)
{
    const Runtime *runtime = runtime_of((uintptr_t)body);
    __typeof__(&GOMP_task) create = RUNTIME_FUNCTION(runtime, GOMP_task);
    /* The runtime writes a detached task's event into its data. */
    if (runtime->is_llvm || flags & FLAG_DETACH) {
        create(body, data, copier, size, alignment, may_defer, flags, dependences, priority,
               detach);
        return;
    }
    Header header = wrap(body, data, copier, size, alignment);
    header.task = openmp_create_task(flags & FLAG_DEPEND, CALL_SITE);
    create(run_task, &header, copy_task, header.offset + size, header.alignment, may_defer, flags,
           dependences, priority, detach);
}

/* The signed and the unsigned form pass their bounds alike. */
typedef void Taskloop(Body *body, void *data, Copier *copier, long size, long alignment,
                      unsigned flags, unsigned long count, int priority, long start, long end,
                      long step);

static Journal *begin_taskloop(Header *header, uintptr_t site)
{
    size_t size = (size_t)header->size;
    memcpy(header->runtime_words, header->source,
           size < sizeof header->runtime_words ? size : sizeof header->runtime_words);
    header->has_bounds = true;
    header->task = openmp_create_task(false, site);
    return journal_enter();
}

#define TASKLOOP(name)                                                                             \
    EXPORTED void name(Body *body, void *data, Copier *copier, long size, long alignment,          \
                       unsigned flags, unsigned long count, int priority, long start, long end,    \
                       long step)                                                                  \
    {                                                                                              \
        const Runtime *runtime = runtime_of((uintptr_t)body);                                      \
        Taskloop *create = RUNTIME_FUNCTION(runtime, name);                                        \
        if (runtime->is_llvm) {                                                                    \
            create(body, data, copier, size, alignment, flags, count, priority, start, end, step); \
            return;                                                                                \
        }                                                                                          \
        Header header = wrap(body, data, copier, size, alignment);                                 \
        Journal *journal = begin_taskloop(&header, CALL_SITE);                                     \
        create(run_task, &header, copy_task, header.offset + size, header.alignment, flags, count, \
               priority, start, end, step);                                                        \
        openmp_end_task_wait(journal, CALL_SITE);                                                  \
    }

TASKLOOP(GOMP_taskloop)
TASKLOOP(GOMP_taskloop_ull)

#define TASK_WAIT(name)                                               \
    EXPORTED void name(void)                                          \
    {                                                                 \
        const Runtime *runtime = runtime_of(CALL_SITE);               \
        Journal *journal = runtime->is_llvm ? NULL : journal_enter(); \
        RUNTIME_FUNCTION(runtime, name)();                            \
        if (journal)                                                  \
            openmp_end_task_wait(journal, CALL_SITE);                 \
    }

TASK_WAIT(GOMP_taskwait)
TASK_WAIT(GOMP_taskgroup_end)
