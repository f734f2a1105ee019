#include "static/task_history.h"

#include "static/fold.h"

#include <string.h>

/* A call that only finds that it has nothing to do is no evidence. */
enum { LEAST_TRIAL_WORK = 48 };

static Activation *call_at(const History *history, guint depth)
{
    return &g_array_index(history->calls, Activation, depth);
}

static void push_call(History *history, uint64_t site)
{
    CallId id = history->next_id++;
    Activation call = {.id = id,
                       .first_outstanding = id + 1,
                       .site = site,
                       .frame_top = history->stack_pointer,
                       .start = history->clock};
    g_array_append_val(history->calls, call);
    history->top = call_at(history, history->calls->len - 1);
}

void history_init(History *history, Memory *memory, int shift, GArray *pairs)
{
    *history = (History){.memory = memory,
                         .shift = shift,
                         .lines = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                         .calls = g_array_new(false, false, sizeof(Activation)),
                         .next_id = 1,
                         .pairs = pairs};
    push_call(history, 0);
}

static void list_pair(History *history, const Activation *caller)
{
    const CallPair *pair = &caller->pair;
    if (caller == call_at(history, 0) || !pair->first || (!pair->wait && !pair->trials))
        return;
    for (guint i = 0; i < history->pairs->len; i++) {
        CallPair *known = &g_array_index(history->pairs, CallPair, i);
        if (known->first != pair->first || known->second != pair->second ||
            known->wait != pair->wait ||
            (!pair->second && known->waiting_code != pair->waiting_code))
            continue;
        known->trials += pair->trials;
        known->first_work += pair->first_work;
        known->second_work += pair->second_work;
        known->reused = MAX(known->reused, pair->reused);
        return;
    }
    g_array_append_vals(history->pairs, pair, 1);
}

static void close_books(History *history, const Activation *call)
{
    list_pair(history, call);
    history->called_work += (double)call->called_work;
    history->called_span += (double)(call->called_span + call->longest_work);
    history->longest_call = MAX(history->longest_call, history->clock - call->start);
}

void history_clear(History *history)
{
    for (guint depth = 1; depth < history->calls->len; depth++)
        close_books(history, call_at(history, depth));
    g_array_unref(history->calls);
    g_hash_table_unref(history->lines);
}

void history_enter(History *history, uint64_t site)
{
    history->top->pair.second = site;
    history->top->callee_top = history->stack_pointer;
    push_call(history, site);
}

CallId history_leave(History *history)
{
    Activation ended = *history->top;
    close_books(history, history->top);
    g_array_set_size(history->calls, history->calls->len - 1);

    Activation *caller = --history->top;
    int64_t work = history->clock - ended.start;
    if (MIN(caller->last_work, work) >= LEAST_TRIAL_WORK) {
        caller->pair.trials = 1;
        caller->pair.first_work = (double)caller->last_work;
        caller->pair.second_work = (double)work;
    }
    list_pair(history, caller);
    if (caller->pair.wait) {
        caller->called_span += caller->longest_work;
        caller->longest_work = 0;
    }
    caller->called_work += work;
    caller->longest_work = MAX(caller->longest_work, work);
    caller->last_work = work;
    caller->pair = (CallPair){.first = ended.site};
    return ended.id;
}

/* The running call that made a finished one and has not waited for it yet, or NULL. */
static Activation *spawner_of(const History *history, CallId call)
{
    if (!call)
        return NULL;
    Activation *above = history->top;
    while (above->id > call)
        above--;
    return call >= above->first_outstanding ? above : NULL;
}

bool history_is_outstanding(const History *history, CallId call)
{
    return spawner_of(history, call);
}

void history_wait(History *history, CallId call, uint64_t address)
{
    Activation *spawner = spawner_of(history, call);
    /* Calls that run side by side have stacks of their own. */
    if (!spawner ||
        (address < spawner->callee_top && address >= history->stack_pointer - RED_ZONE_BYTES))
        return;
    bool is_in_call = spawner != history->top;
    spawner->first_outstanding = is_in_call ? spawner[1].id : history->next_id;
    spawner->pair.wait = is_in_call ? WAIT_IN_CALL : WAIT_IN_CALLER;
    spawner->pair.waiting_code = history->code;
    spawner->pair.waited_for = address;
}

static void fill_line(Memory *memory, uint64_t start, MemoryLine *line)
{
    enum { WORD = sizeof(uint64_t), STACK_ROOM = 1 << 20 };
    for (uint64_t at = 0; at < LINE_BYTES && start < FRESH_MEMORY; at += WORD) {
        uint64_t bits = 0;
        /* What lay below the stack pointer was not copied, and has changed since. */
        bool is_lost = memory->stack_address - (start + at) - 1 < STACK_ROOM ||
                       !memory_read(memory, start + at, WORD, &bits);
        memcpy(line->bytes + at, &bits, WORD);
        memset(line->is_unknown + at, is_lost, WORD);
    }
}

static bool is_sorted(const MemoryLine *line, int width)
{
    int64_t previous = INT64_MIN;
    int rises = 0;
    for (int at = 0; at < LINE_BYTES; at += width) {
        uint64_t bits = 0;
        memcpy(&bits, line->bytes + at, width);
        int64_t key = sign_extend_from(bits, width);
        if (key < previous)
            return false;
        rises += key > previous;
        previous = key;
    }
    return rises > 1;
}

/* The keys are positive both as integers and as reals. */
static void unsort(MemoryLine *line, uint64_t number)
{
    int width = is_sorted(line, 4) ? 4 : 8;
    if (!is_sorted(line, width))
        return;
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)number);
    for (int at = 0; at < LINE_BYTES; at += sizeof(guint32)) {
        guint32 key = g_rand_int(random) >> 2;
        memcpy(line->bytes + at, &key, sizeof key);
    }
}

MemoryLine *history_line(History *history, uint64_t address)
{
    uint64_t number = address / LINE_BYTES;
    size_t slot = (number ^ number >> 6 ^ number >> 12) % G_N_ELEMENTS(history->recent);
    if (history->recent[slot].line && history->recent[slot].number == number)
        return history->recent[slot].line;
    MemoryLine *line = g_hash_table_lookup(history->lines, GSIZE_TO_POINTER(number));
    if (!line) {
        line = g_malloc0(sizeof *line + (LINE_BYTES >> history->shift) * sizeof(Granule));
        fill_line(history->memory, number * LINE_BYTES, line);
        if (history->unsorts)
            unsort(line, number);
        g_hash_table_insert(history->lines, GSIZE_TO_POINTER(number), line);
    }
    history->recent[slot].number = number;
    return history->recent[slot].line = line;
}

/* The oldest outstanding reader is kept beside the latest. */
static void note_reader(History *history, Granule *granule)
{
    if (granule->readers[1] == history->top->id)
        return;
    if (!history_is_outstanding(history, granule->readers[0]))
        granule->readers[0] = granule->readers[1];
    granule->readers[1] = history->top->id;
}

/* A caller that refills its own data for the next call could give each call a copy instead. */
static void note_reuse(History *history, const Granule *granule, uint64_t address)
{
    Activation *caller = history->top;
    CallId latest = MAX(granule->writer, granule->readers[1]);
    if (latest >= caller->first_outstanding && address >= MIN(caller->callee_top, FRESH_MEMORY))
        caller->pair.reused = history->code;
}

CallId history_touch(History *history, MemoryLine *line, uint64_t address, int size, Touch touch,
                     CallId source)
{
    bool is_own = history_is_own_frame(history, address) || touch == TOUCH_RELEASE;
    uint64_t offset = address % LINE_BYTES;
    Granule *last = &line->granules[(offset + size - 1) >> history->shift];
    for (Granule *granule = &line->granules[offset >> history->shift]; granule <= last; granule++) {
        if (touch == TOUCH_READ) {
            if (granule->writer)
                history_wait(history, granule->writer, address);
            if (!is_own)
                note_reader(history, granule);
            source = MAX(source, granule->source);
        } else if (is_own) {
            note_reuse(history, granule, touch == TOUCH_RELEASE ? FRESH_MEMORY : address);
            *granule = (Granule){.source = source};
        } else {
            history_wait(history, granule->writer, address);
            history_wait(history, granule->readers[0], address);
            history_wait(history, granule->readers[1], address);
            history->writes_shared |= history->calls->len > 1;
            *granule = (Granule){.writer = history->top->id, .source = source};
        }
    }
    return source;
}
