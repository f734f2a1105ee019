#include "fuse/task_calls.h"

#include "binary/debug_info.h"

#include <math.h>
#include <string.h>

/* A few trials are enough, and so is one of large calls. */
enum { FEWEST_TRIALS = 4, AMPLE_WORK = 10000, COLUMN_BITS = 16 };

/* One call in the source, and what became of the next one after it. */
typedef struct {
    uint64_t order; /* its line and column, or without those its address */
    int line;
    uint64_t trials;
    double work, next_work;
    uint64_t next; /* the `order` of a call that ran beside it */
    const CallPair *wait;
    uint64_t reused;
} SourceCall;

typedef struct {
    const SourceFrame *frames;
    int depth; /* of the last frame that is the recursive function's; -1 without any */
    uint64_t address;
} CallPath;

/* gcc may split a function's first test off and inline that alone, which is no call. */
static CallPath path_of(const Cfg *cfg, uint64_t address, bool is_call)
{
    size_t count;
    CallPath path = {debug_frames(cfg->binary, address, &count), -1, address};
    for (int i = 0; i < (int)count; i++)
        if (g_strcmp0(path.frames[i].function, path.frames[0].function) == 0)
            path.depth = i;
    bool is_split = cfg->symbol->name && strstr(cfg->symbol->name, ".part.");
    path.depth -= is_call && is_split && path.depth > 0;
    return path;
}

static SourceCall call_at(const CallPath *path, int depth)
{
    if (depth < 0 || !path->frames[depth].line)
        return (SourceCall){.order = path->address};
    const SourceFrame *frame = &path->frames[depth];
    return (SourceCall){.order = (uint64_t)frame->line << COLUMN_BITS | (uint16_t)frame->column,
                        .line = frame->line};
}

static SourceCall *find_call(GArray *calls, SourceCall wanted)
{
    guint place = 0;
    while (place < calls->len && g_array_index(calls, SourceCall, place).order < wanted.order)
        place++;
    if (place == calls->len || g_array_index(calls, SourceCall, place).order != wanted.order)
        g_array_insert_val(calls, place, wanted);
    return &g_array_index(calls, SourceCall, place);
}

/* A tail call is a jump back to the top, so code there that waits is really a later call. */
static void add_last_call(GArray *calls, const Cfg *cfg, const CallPair *pair)
{
    CallPath call = path_of(cfg, pair->first, true);
    CallPath waiting = path_of(cfg, pair->waiting_code, false);
    if (pair->waited_for && call.depth >= 0 && waiting.depth >= call.depth &&
        waiting.frames[call.depth].instance == call.frames[call.depth].instance &&
        waiting.frames[call.depth].line > 0 &&
        waiting.frames[call.depth].line < call.frames[call.depth].line)
        find_call(calls, call_at(&call, call.depth))->wait = pair;
}

/* Calls from two inlined copies stand for the calls of those copies. The code between them is the
 * end of the first copy, so it is no fault if that waits, and no evidence if nothing does. */
static void add_pair(GArray *calls, const Cfg *cfg, const CallPair *pair)
{
    CallPath first = path_of(cfg, pair->first, true), second = path_of(cfg, pair->second, true);
    int depth = MIN(MIN(first.depth, second.depth), 0);
    while (depth >= 0 && depth < MIN(first.depth, second.depth) &&
           first.frames[depth + 1].instance == second.frames[depth + 1].instance)
        depth++;
    bool are_siblings = first.depth <= depth && second.depth <= depth;
    if (!are_siblings && pair->wait != WAIT_IN_CALL)
        return;
    uint64_t next = find_call(calls, call_at(&second, depth))->order;
    SourceCall *call = find_call(calls, call_at(&first, depth));
    call->reused = MAX(call->reused, pair->reused);
    if (pair->wait) {
        call->wait = pair;
        return;
    }
    call->next = call->next == call->order ? call->next : next;
    call->trials += pair->trials;
    call->work += pair->first_work;
    call->next_work += pair->second_work;
}

static bool can_spawn(const SourceCall *call)
{
    return !call->wait &&
           (call->trials >= FEWEST_TRIALS || MIN(call->work, call->next_work) >= AMPLE_WORK);
}

static int line_of(const Cfg *cfg, uint64_t address)
{
    CallPath path = path_of(cfg, address, false);
    return path.depth < 0 ? 0 : path.frames[path.depth].line;
}

static char *word_objection(const Cfg *cfg, const SourceCall *call)
{
    int line = line_of(cfg, call->wait->waiting_code);
    g_autofree char *user = line ? g_strdup_printf("line %d", line) : g_strdup("later code");
    g_autofree char *where = call->line ? g_strdup_printf(" at line %d", call->line) : g_strdup("");
    return g_strdup_printf(call->wait->waited_for
                               ? "its recursive calls depend on each other: %s uses memory that "
                                 "the call%s also used, and one of them writes it"
                               : "its recursive calls depend on each other: %s needs the result "
                                 "of the call%s",
                           user, where);
}

/* `first` up to `last` can be spawned. Their work is known relative to each one's successor. */
static void list_tasks(RecursiveCalls *result, const Cfg *cfg, const SourceCall *first,
                       const SourceCall *last, const SourceCall *end)
{
    bool repeats = last->next <= last->order || last + 1 == end;
    double work = 1, total = 0;
    result->tasks = g_array_new(false, false, sizeof(Task));
    result->trials = G_MAXUINT64;
    for (const SourceCall *call = first; call <= last + !repeats; call++) {
        g_array_append_vals(result->tasks, &(Task){NULL, call->line, work}, 1);
        total += work;
        if (call > last)
            break;
        work *= call->next_work / call->work;
        result->trials = MIN(result->trials, call->trials);
        result->reuse_line = MAX(result->reuse_line, call->reused ? line_of(cfg, call->reused) : 0);
    }
    for (guint i = 0; i < result->tasks->len; i++)
        g_array_index(result->tasks, Task, i).share /= repeats ? NAN : total;
    result->most_branching = repeats ? INFINITY : (double)result->tasks->len;
}

RecursiveCalls recursive_calls_of(const RecursionFacts *facts)
{
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(SourceCall));
    for (guint i = 0; i < facts->pairs->len; i++) {
        const CallPair *pair = &g_array_index(facts->pairs, CallPair, i);
        if (pair->first != FOREIGN_CALL && pair->second != FOREIGN_CALL)
            (pair->second ? add_pair : add_last_call)(calls, facts->function, pair);
    }
    RecursiveCalls result = {0};
    const SourceCall *all = (const SourceCall *)calls->data;
    guint best_start = 0, best_length = 0, length = 0;
    bool has_hope = false;
    for (guint i = 0; i < calls->len; i++) {
        length = can_spawn(&all[i]) ? length + 1 : 0;
        if (length > best_length)
            best_start = i + 1 - length, best_length = length;
        if (all[i].wait && !result.objection)
            result.objection = word_objection(facts->function, &all[i]);
        has_hope |= !all[i].wait && i + 1 < calls->len;
    }
    if (best_length)
        list_tasks(&result, facts->function, &all[best_start], &all[best_start + best_length - 1],
                   all + calls->len);
    result.are_dependent = result.objection && !result.tasks && !has_hope;
    return result;
}

void recursive_calls_clear(RecursiveCalls *calls)
{
    g_clear_pointer(&calls->tasks, g_array_unref);
    g_clear_pointer(&calls->objection, g_free);
}
