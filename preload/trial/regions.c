/* Stands in for the calls by which libgomp and libomp start a region, and times the tagged ones. */
#include "preload/trial/attachment.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>

int omp_get_level(void);
void omp_get_schedule(int *kind, int *chunk);
void omp_set_schedule(int kind, int chunk);

typedef struct {
    BoardSlot *slot; /* NULL where it is not timed */
    unsigned threads;
    int extent_class, schedule, chunk;
    uint64_t start;
} Visit;

static _Thread_local bool is_inside_step;

/* A step inside another gets one thread, as it would from the runtime. */
static Visit enter(unsigned tag)
{
    unsigned index = (tag >> EXTENT_BITS) - 1, extent = tag & LARGEST_EXTENT;
    if (index >= BOARD_SLOTS)
        return (Visit){.threads = tag};
    if (!attached_board() || is_inside_step || NEXT(omp_get_level)() > 0)
        return (Visit){.threads = 1};
    Visit visit = {.slot = &attached_board()->slots[index],
                   .extent_class = extent ? 32 - __builtin_clz(extent) : 0};
    visit.threads = visit.slot->threads ? (unsigned)visit.slot->threads : 1;
    if (visit.slot->schedule) {
        NEXT(omp_get_schedule)(&visit.schedule, &visit.chunk);
        NEXT(omp_set_schedule)(visit.slot->schedule, visit.slot->chunk);
    }
    is_inside_step = true;
    visit.start = true_nanoseconds();
    return visit;
}

static void leave(const Visit *visit)
{
    if (!visit->slot)
        return;
    visit->slot->nanoseconds[visit->extent_class] += true_nanoseconds() - visit->start;
    visit->slot->entries[visit->extent_class]++;
    is_inside_step = false;
    if (visit->slot->schedule)
        NEXT(omp_set_schedule)(visit->schedule, visit->chunk);
}

typedef void (*Body)(void *);

/* Even a team of one costs more than a short loop. */
EXPORTED void GOMP_parallel(Body body, void *data, unsigned tag, unsigned flags)
{
    Visit visit = enter(tag);
    if (visit.slot && !visit.slot->threads)
        body(data);
    else
        NEXT(GOMP_parallel)(body, data, visit.threads, flags);
    leave(&visit);
}

/* gcc starts a loop with constant bounds and its region in one call. */
#define RUNTIME_LOOP(name)                                                                   \
    EXPORTED void name(Body body, void *data, unsigned tag, long start, long end, long step, \
                       unsigned flags)                                                       \
    {                                                                                        \
        Visit visit = enter(tag);                                                            \
        NEXT(name)(body, data, visit.threads, start, end, step, flags);                      \
        leave(&visit);                                                                       \
    }
#define CHUNKED_LOOP(name)                                                                   \
    EXPORTED void name(Body body, void *data, unsigned tag, long start, long end, long step, \
                       long chunk, unsigned flags)                                           \
    {                                                                                        \
        Visit visit = enter(tag);                                                            \
        NEXT(name)(body, data, visit.threads, start, end, step, chunk, flags);               \
        leave(&visit);                                                                       \
    }

RUNTIME_LOOP(GOMP_parallel_loop_runtime)
RUNTIME_LOOP(GOMP_parallel_loop_maybe_nonmonotonic_runtime)
CHUNKED_LOOP(GOMP_parallel_loop_dynamic)
CHUNKED_LOOP(GOMP_parallel_loop_nonmonotonic_dynamic)
CHUNKED_LOOP(GOMP_parallel_loop_guided)
CHUNKED_LOOP(GOMP_parallel_loop_nonmonotonic_guided)

/* libomp takes the clause in one call, and starts the region in the next. */
static _Thread_local struct {
    unsigned tag;
    int thread;
} pushed;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
EXPORTED void __kmpc_push_num_threads(void *place, int thread, int tag)
{
    pushed.tag = (unsigned)tag >> EXTENT_BITS ? (unsigned)tag : 0;
    pushed.thread = thread;
    if (!pushed.tag)
        NEXT(__kmpc_push_num_threads)(place, thread, tag);
}

enum { MOST_SHARED = 256 };
#define FOUR(at) (at)[0], (at)[1], (at)[2], (at)[3]
#define SIXTEEN(at) FOUR(at), FOUR((at) + 4), FOUR((at) + 8), FOUR((at) + 12)
#define SIXTY_FOUR(at) SIXTEEN(at), SIXTEEN((at) + 16), SIXTEEN((at) + 32), SIXTEEN((at) + 48)

/* C cannot pass on a variable list, so this passes more words than the callee reads. */
EXPORTED void __kmpc_fork_call(void *place, int count, void *body, ...)
{
    if (count > MOST_SHARED)
        abort();
    void *shared[MOST_SHARED] = {0};
    va_list given;
    va_start(given, body);
    for (int i = 0; i < count; i++)
        shared[i] = va_arg(given, void *);
    va_end(given);
    Visit visit = enter(pushed.tag);
    if (pushed.tag)
        NEXT(__kmpc_push_num_threads)(place, pushed.thread, (int)visit.threads);
    pushed.tag = 0;
    NEXT(__kmpc_fork_call)
    (place, count, body, SIXTY_FOUR(shared), SIXTY_FOUR(shared + 64), SIXTY_FOUR(shared + 128),
     SIXTY_FOUR(shared + 192));
    leave(&visit);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
