/* Brute-force dependence analysis: one pass over the trace for each instance of each loop.
 *
 * A cell is a reduction where a loop only updates it, with one operation. It is private where
 * every iteration writes it before reading it, and either it is scratch or the last iteration
 * leaves its final value. Any other cell that two iterations share, one of them writing, carries
 * a dependence. Only flow dependences lengthen the critical path, and a store and a load cost
 * time only where they carry one. */
#include "tests/nests/oracle.h"

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_EVENTS = 1 << 22, MAX_CELLS = 1 << 20, MAX_LOOPS = 16, MAX_DEPTH = 4, MAX_SITES = 256 };
enum { NEVER = -1, SERIAL_BELOW = 5, STORE_TO_LOAD_CYCLES = 8 };

typedef enum { EVENT_READ, EVENT_WRITE, EVENT_UPDATE, EVENT_ITERATION } EventKind;

typedef struct {
    uint8_t kind;
    uint8_t site; /* for an iteration, the depth of its loop */
    char operation;
    uint8_t cycles;
    int cell;
    bool is_load, is_carried; /* by this loop or one inside it */
} Event;

/* What one pass knows of a cell. It is stale unless `pass` is the current one. */
typedef struct {
    int pass;
    int first_touch, last_write, first_exposed_read; /* iterations */
    char operation; /* of the updates, while there has been nothing else */
    bool flow_or_anti, output;
    double ready, updates_start;
} History;

typedef struct {
    bool entered, carried, reduces;
    double work, parallel_work;
    long executions[MAX_SITES], conflicts[MAX_SITES];
} LoopTruth;

typedef struct {
    int begin, end, depth;
} Span;

static Event events[MAX_EVENTS];
static int event_count;
static struct {
    const void *address;
    int generation, cell;
} slots[2 * MAX_CELLS];
static History histories[MAX_CELLS];
static bool is_scratch[MAX_CELLS];
static int cell_count, generation = 1, pass;
static LoopTruth truths[MAX_LOOPS];
static struct {
    int loop, begin;
} open_loops[MAX_DEPTH];
static int depth;

static int cell_of(const void *address)
{
    size_t slot = (uintptr_t)address / sizeof(float) % (2 * MAX_CELLS - 1);
    while (slots[slot].generation == generation && slots[slot].address != address)
        slot = (slot + 40503) % ((size_t)2 * MAX_CELLS);
    if (slots[slot].generation != generation) {
        assert(cell_count < MAX_CELLS);
        is_scratch[cell_count] = false;
        slots[slot].address = address;
        slots[slot].generation = generation;
        slots[slot].cell = cell_count++;
    }
    return slots[slot].cell;
}

static void append(EventKind kind, int site, int cell, char operation, int cycles)
{
    assert(event_count < MAX_EVENTS);
    events[event_count++] = (Event){kind, site % MAX_SITES, operation, cycles, .cell = cell};
}

void trace_read(int site, const void *cell, int cycles)
{
    append(EVENT_READ, site, cell_of(cell), 0, cycles);
}

void trace_load(int site, const void *cell, int cycles)
{
    trace_read(site, cell, cycles);
    events[event_count - 1].is_load = true;
}

void trace_write(int site, const void *cell, TraceLifetime lifetime)
{
    int number = cell_of(cell);
    is_scratch[number] = lifetime == TRACE_SCRATCH;
    append(EVENT_WRITE, site, number, 0, 0);
}

void trace_update(int site, const void *cell, char operation, int cycles)
{
    append(EVENT_UPDATE, site, cell_of(cell), operation, cycles);
}

void trace_enter(int loop)
{
    assert(loop < MAX_LOOPS && depth < MAX_DEPTH);
    open_loops[depth].loop = loop;
    open_loops[depth++].begin = event_count;
}

void trace_iteration(void)
{
    append(EVENT_ITERATION, depth, 0, 0, 0);
}

static History *history_of(const Event *event)
{
    History *history = &histories[event->cell];
    if (history->pass != pass)
        *history = (History){pass, NEVER, NEVER, NEVER, .operation = event->operation};
    return history;
}

static bool starts_iteration(const Event *event, Span span)
{
    return event->kind == EVENT_ITERATION && event->site == span.depth;
}

/* An unbroken run of like updates can be done in any order, so they all start together. */
static double critical_path(int begin, int end)
{
    pass++;
    double inputs = 0;
    double longest = 0;
    for (const Event *event = events + begin; event < events + end; event++) {
        if (event->kind == EVENT_ITERATION)
            continue;
        History *history = history_of(event);
        if (history->operation != event->operation)
            history->updates_start = history->ready;
        history->operation = event->operation;
        if (event->kind == EVENT_READ) {
            int forwarding = event->is_load && event->is_carried ? STORE_TO_LOAD_CYCLES : 0;
            inputs = MAX(inputs, history->ready + forwarding + event->cycles);
            continue;
        }
        if (event->kind == EVENT_UPDATE)
            inputs = MAX(history->ready, MAX(inputs, history->updates_start) + event->cycles);
        history->ready = MAX(inputs, 1);
        longest = MAX(longest, history->ready);
        inputs = 0;
    }
    return longest;
}

static double self_parallelism(Span span)
{
    double children = 0;
    int end = span.end;
    for (int index = span.end - 1; index >= span.begin; index--) {
        if (starts_iteration(&events[index], span)) {
            double path = critical_path(index, end);
            children += MAX(path, 1);
            end = index;
        }
    }
    double whole = critical_path(span.begin, span.end);
    return MAX(children / MAX(whole, 1), 1);
}

static void note_access(Event *event, int iteration)
{
    History *history = history_of(event);
    bool written_earlier = history->last_write != NEVER && history->last_write < iteration;
    if (history->operation != event->operation)
        history->operation = 0;
    if (history->first_touch == NEVER)
        history->first_touch = iteration;
    if (event->kind != EVENT_WRITE && history->last_write != iteration) {
        history->flow_or_anti |= written_earlier;
        event->is_carried |= written_earlier;
        if (history->first_exposed_read == NEVER)
            history->first_exposed_read = iteration;
    }
    if (event->kind != EVENT_READ) {
        history->flow_or_anti |=
            history->first_exposed_read != NEVER && history->first_exposed_read < iteration;
        history->output |= written_earlier;
        history->last_write = iteration;
    }
}

static bool carries(int cell, int last_iteration)
{
    const History *history = &histories[cell];
    bool loses_last_value =
        history->output && !is_scratch[cell] && history->last_write != last_iteration;
    return !history->operation && (history->flow_or_anti || loses_last_value);
}

static void find_dependences(Span span, LoopTruth *truth)
{
    pass++;
    int last_iteration = NEVER;
    for (Event *event = events + span.begin; event < events + span.end; event++) {
        last_iteration += starts_iteration(event, span);
        if (event->kind != EVENT_ITERATION)
            note_access(event, last_iteration);
    }

    int iteration = NEVER;
    for (const Event *event = events + span.begin; event < events + span.end; event++) {
        iteration += starts_iteration(event, span);
        if (event->kind == EVENT_ITERATION)
            continue;
        const History *history = &histories[event->cell];
        bool is_shared = history->first_touch < iteration;
        bool conflicts = is_shared && carries(event->cell, last_iteration);
        truth->carried |= conflicts;
        truth->reduces |= is_shared && history->operation;
        truth->executions[event->site]++;
        truth->conflicts[event->site] += conflicts;
    }
}

void trace_leave(void)
{
    Span span = {open_loops[depth - 1].begin, event_count, depth};
    LoopTruth *truth = &truths[open_loops[--depth].loop];
    if (span.begin == span.end)
        return;
    double work = span.end - span.begin;
    truth->entered = true;
    truth->work += work;
    find_dependences(span, truth);
    truth->parallel_work += work / self_parallelism(span);
}

static const char *verdict_of(const LoopTruth *truth)
{
    if (truth->carried)
        return truth->work / truth->parallel_work < SERIAL_BELOW ? "serial" : "doacross";
    return truth->reduces ? "reduction" : "doall";
}

void trace_report(int nest)
{
    for (int loop = 0; loop < MAX_LOOPS; loop++) {
        const LoopTruth *truth = &truths[loop];
        if (!truth->entered)
            continue;
        double rate = 0;
        for (int site = 0; site < MAX_SITES; site++)
            if (truth->conflicts[site] > 0)
                rate = MAX(rate, (double)truth->conflicts[site] / (double)truth->executions[site]);
        printf("%d %d %s %.2f %.6f\n", nest, loop, verdict_of(truth),
               truth->work / truth->parallel_work, rate);
    }
    memset(truths, 0, sizeof truths);
    event_count = cell_count = 0;
    generation++;
}
