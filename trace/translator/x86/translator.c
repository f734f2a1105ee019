/* The host's side of tracing. The copy runs in the code cache, which both processes map, and the
 * host only hears of it when it stops: at a stub, for code that has no translation yet; at the
 * guard page, with a full trace; after a system call; or at a fault of the program's own. All but
 * the last come between two blocks, where two registers are all that differs from a native run. */
#include "trace/translator/translator.h"

#include "trace/translator/x86/code_cache.h"
#include "trace/translator/x86/rewrite.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

struct Translator {
    int memfd;
    SharedMemory *shared;
    CodeCache *cache;
    uint64_t base;   /* where the copy maps `shared` */
    GArray *doubted; /* the ByteRanges to read again when there is next a snapshot to read */
};

#define IN_COPY(translator, member) ((translator)->base + offsetof(SharedMemory, member))

Translator *translator_new(ShownRegisters shown, void *context, GError **error)
{
    int memfd = memfd_create("kremperf-trace", MFD_CLOEXEC);
    void *shared = MAP_FAILED;
    if (memfd >= 0 && ftruncate(memfd, sizeof(SharedMemory)) == 0)
        shared = mmap(NULL, sizeof(SharedMemory), PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    if (shared == MAP_FAILED) {
        g_set_error(error, SNAPSHOT_ERROR, SNAPSHOT_ERROR_REFUSED,
                    "no memory could be shared with it: %s", g_strerror(errno));
        if (memfd >= 0)
            close(memfd);
        return NULL;
    }
    Translator *translator = g_new(Translator, 1);
    *translator = (Translator){.memfd = memfd,
                               .shared = shared,
                               .cache = code_cache_new(shared, shown, context),
                               .doubted = g_array_new(false, false, sizeof(ByteRange))};
    return translator;
}

void translator_free(Translator *translator)
{
    if (!translator)
        return;
    code_cache_free(translator->cache);
    g_array_unref(translator->doubted);
    munmap(translator->shared, sizeof(SharedMemory));
    close(translator->memfd);
    g_free(translator);
}

bool translator_attach(Translator *translator, Snapshot *snapshot)
{
    /* Far from where the kernel puts anything, so that the copy's own mappings land where the
     * program's would. The first is nearly always free. */
    static const uint64_t bases[] = {0x3a5000000000, 0x1a5000000000, 0x4a5000000000, 0x5000000000};
    for (size_t index = 0; index < G_N_ELEMENTS(bases); index++) {
        if (!snapshot_map(snapshot, translator->memfd, bases[index], sizeof(SharedMemory)))
            continue;
        translator->base = bases[index];
        code_cache_refresh(translator->cache, snapshot, (ByteRange){0, UINT64_MAX});
        return snapshot_protect(snapshot, IN_COPY(translator, guard), GUARD_BYTES, PROT_NONE);
    }
    return false;
}

void translator_forget(Translator *translator, ByteRange code)
{
    if (code.size)
        g_array_append_val(translator->doubted, code);
}

static void forget_doubted(Translator *translator, Snapshot *snapshot)
{
    for (guint index = 0; index < translator->doubted->len; index++) {
        ByteRange range = g_array_index(translator->doubted, ByteRange, index);
        if (code_cache_refresh(translator->cache, snapshot, range))
            code_cache_forget(translator->cache, range);
    }
    g_array_set_size(translator->doubted, 0);
}

static void follow_system_call(Translator *translator, Snapshot *snapshot, const SystemCall *call)
{
    const struct user_regs_struct *registers = snapshot_registers(snapshot);
    translator_forget(translator, call->remapped);
    /* These take code away, or let it be written, without giving its place new memory. */
    if (g_str_equal(call->name, "mprotect") || g_str_equal(call->name, "mremap"))
        code_cache_refresh(translator->cache, snapshot,
                           (ByteRange){registers->rdi, registers->rsi});
}

static Stop end_because(const char *reason)
{
    return (Stop){.kind = STOP_END, .reason = g_intern_static_string(reason)};
}

/* Points the copy at an address's translation. On failure it stands at the address itself. */
static bool go_to(Translator *translator, Snapshot *snapshot, uint64_t address, Stop *stop)
{
    const char *reason = NULL;
    uint32_t entry = code_cache_entry(translator->cache, snapshot, address, &reason);
    snapshot_registers(snapshot)->rip = entry ? IN_COPY(translator, code) + entry : address;
    if (!entry)
        *stop = end_because(reason);
    return entry != 0;
}

/* Returns whether the copy can go on. A trap that is not the translator's is left in `stop`. */
static bool serve_trap(Translator *translator, Snapshot *snapshot, Stop *stop)
{
    struct user_regs_struct *registers = snapshot_registers(snapshot);
    CodeCache *cache = translator->cache;
    uint64_t trap = registers->rip - 1 - IN_COPY(translator, code), address;
    if (code_cache_stub_address(cache, trap, &address))
        return go_to(translator, snapshot, address, stop);
    if (trap == 0) {
        address = translator->shared->target;
        code_cache_add_pad(cache, address);
    } else {
        const Translation *checked = code_cache_translation_at(cache, trap);
        if (checked && trap == checked->entry)
            registers->rip--; /* one of translator_run_until()'s */
        if (!checked || trap == checked->entry || trap >= checked->body)
            return false;
        if (code_cache_is_current(cache, snapshot, checked))
            return true; /* it saw a breakpoint */
        address = checked->original.address;
        code_cache_forget(cache, checked->original);
    }
    registers->rcx = translator->shared->rcx;
    return go_to(translator, snapshot, address, stop);
}

/* Gives the copy its own registers back, and returns where the trace ends. */
static uint64_t leave_cache(Translator *translator, Snapshot *snapshot, Stop *stop)
{
    struct user_regs_struct *registers = snapshot_registers(snapshot);
    uint64_t place = registers->rip - IN_COPY(translator, code), cursor = registers->r11;
    const Translation *current = code_cache_translation_at(translator->cache, place);
    if (translator->shared->cursor) {
        if (current && stop->kind == STOP_SYSTEM_CALL)
            registers->rip = registers->rcx = current->original.address + current->original.size;
        cursor = translator->shared->cursor;
    } else if (current && place >= current->body) {
        cursor = registers_value(registers, current->cursor);
    } else {
        registers_leave(registers, translator->shared);
        if (current)
            registers->rip = current->original.address;
        if (current && place == current->entry && stop->kind == STOP_SIGNAL)
            *stop = (Stop){.kind = STOP_TIME};
    }
    if (stop->kind == STOP_SIGNAL)
        *stop = end_because("it met a fault");
    return cursor;
}

Stop translator_run(Translator *translator, Snapshot *snapshot, TraceChunk *chunk)
{
    const double slice_seconds = 1; /* no limit is needed: every block brings the guard nearer */
    struct user_regs_struct *registers = snapshot_registers(snapshot);
    uint64_t start = IN_COPY(translator, trace);
    forget_doubted(translator, snapshot);
    registers_enter(registers, translator->shared, start);
    Stop stop = {0};
    for (bool goes_on = go_to(translator, snapshot, registers->rip, &stop); goes_on;) {
        stop = snapshot_run(snapshot, slice_seconds);
        goes_on = stop.kind == STOP_TIME || (stop.kind == STOP_SIGNAL && stop.signal == SIGTRAP &&
                                             serve_trap(translator, snapshot, &stop));
    }
    uint64_t word_count = (leave_cache(translator, snapshot, &stop) - start) / sizeof(uint64_t);
    if (stop.kind == STOP_SYSTEM_CALL)
        follow_system_call(translator, snapshot, &stop.call);
    const GPtrArray *blocks = code_cache_blocks(translator->cache);
    *chunk = (TraceChunk){.words = translator->shared->trace,
                          .word_count = word_count <= TRACE_WORDS ? word_count : 0,
                          .blocks = (const TraceBlock *const *)blocks->pdata,
                          .block_count = blocks->len};
    return stop;
}

Stop translator_run_until(Translator *translator, Snapshot *snapshot, const GArray *addresses,
                          TraceChunk *chunk)
{
    typedef struct {
        uint8_t *entry, byte;
    } Trap;
    g_autofree Trap *traps = g_new(Trap, addresses->len);
    guint count = 0;
    forget_doubted(translator, snapshot);
    for (guint i = 0; i < addresses->len; i++) {
        uint64_t address = g_array_index(addresses, uint64_t, i);
        const char *reason;
        uint32_t place = code_cache_entry(translator->cache, snapshot, address, &reason);
        if (!place || address == snapshot_registers(snapshot)->rip)
            continue;
        uint8_t *entry = translator->shared->code + place;
        traps[count++] = (Trap){entry, *entry};
        *entry = OPCODE_TRAP;
    }
    Stop stop = translator_run(translator, snapshot, chunk);
    /* A block that was forgotten meanwhile has a jump there instead. */
    while (count-- > 0)
        if (*traps[count].entry == OPCODE_TRAP)
            *traps[count].entry = traps[count].byte;
    return stop;
}
