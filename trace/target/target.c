#include "trace/target/target.h"

#include "static/ir/host_latency.h"

static Memory layout_of(const TraceTarget *target)
{
    return (Memory){.images = &g_array_index(target->images, LoadedImage, 0),
                    .image_count = (int)target->images->len};
}

static CodeOwner owner_at(void *context, uint64_t address)
{
    const TraceTarget *target = context;
    Memory layout = layout_of(target);
    const LoadedImage *image = memory_image_at(&layout, address);
    return !image || image == layout.images ? OWNER_PROGRAM : target->owner_of(image->binary);
}

static const char *routine_name(void *context, uint64_t address, uint64_t slot)
{
    Memory layout = layout_of(context);
    const LoadedImage *image = memory_image_at(&layout, slot ? slot : address);
    if (!image)
        return NULL;
    SlotTarget target = {0};
    if (slot) {
        binary_slot_target(image->binary, slot - image->bias, &target);
    } else {
        const Symbol *symbol = binary_function_at(image->binary, address - image->bias);
        if (symbol && symbol->address == address - image->bias)
            target = (SlotTarget){symbol->name, symbol->address};
    }
    /* A program's own `read` is not the C library's, but its own `malloc` takes that one's place.
     */
    if (!target.name || !target.address || owner_at(context, address) >= OWNER_RUNTIME ||
        target.name[0] == '_' || ((TraceTarget *)context)->is_static)
        return target.name;
    const LibraryRoutine *routine = library_routine(target.name);
    bool is_heap =
        routine && (routine->kind == ROUTINE_ALLOCATE || routine->kind == ROUTINE_RELEASE);
    return is_heap ? target.name : NULL;
}

static size_t read_code(void *context, uint64_t address, void *buffer, size_t size)
{
    return snapshot_read(((TraceTarget *)context)->snapshot, address, buffer, size);
}

static void clear_program(void *program)
{
    g_array_unref(((TracedProgram *)program)->images);
}

void traced_program_unref(TracedProgram *program)
{
    g_atomic_rc_box_release_full(program, clear_program);
}

TraceTarget *target_new(TracedProgram *program, CodeOwner (*owner_of)(const Binary *),
                        GError **error)
{
    TraceTarget *target = g_new(TraceTarget, 1);
    *target = (TraceTarget){
        .program = g_atomic_rc_box_acquire(program),
        .owner_of = owner_of,
        .code = trace_code_new(&(ProgramMap){routine_name, owner_at, read_code, target}),
        .watches = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)watch_free),
    };
    target->translator = translator_new(trace_code_shown, target->code, error);
    if (!target->translator)
        g_clear_pointer(&target, target_free);
    return target;
}

void target_free(TraceTarget *target)
{
    trace_code_free(target->code);
    translator_free(target->translator);
    g_hash_table_unref(target->watches);
    g_clear_pointer(&target->images, g_array_unref);
    traced_program_unref(target->program);
    g_free(target);
}

void target_update(TraceTarget *target, GArray *images, const GArray *free_instructions)
{
    bool is_first = !target->images;
    g_array_ref(images);
    g_clear_pointer(&target->images, g_array_unref);
    target->images = images;
    Memory layout = layout_of(target);
    if (is_first)
        target->is_static = layout.images->binary && holds_c_library(layout.images->binary);
    for (; target->free_count < free_instructions->len; target->free_count++) {
        const FreeInstruction *instruction =
            &g_array_index(free_instructions, FreeInstruction, target->free_count);
        uint64_t bias;
        if (memory_bias(&layout, instruction->binary, &bias))
            trace_code_set_free(target->code, instruction->address + bias);
    }
}

uint64_t target_bias(const TraceTarget *target, const TraceRequest *request)
{
    Memory layout = layout_of(target);
    uint64_t bias;
    return memory_bias(&layout, request->question.cfg->binary, &bias) ? bias : UINT64_MAX;
}

static void forget_each(TraceTarget *target, const GArray *addresses)
{
    for (guint i = 0; i < addresses->len; i++)
        translator_forget(target->translator,
                          (ByteRange){g_array_index(addresses, uint64_t, i), 1});
}

Watch *target_watch(TraceTarget *target, const TraceRequest *request)
{
    Watch *watch = g_hash_table_lookup(target->watches, request);
    uint64_t bias = watch ? 0 : target_bias(target, request);
    if (watch || bias == UINT64_MAX)
        return watch;
    watch = watch_new(&request->question, bias);
    g_hash_table_insert(target->watches, (void *)request, watch);
    trace_code_watch(target->code, watch);
    translator_forget(target->translator, (ByteRange){watch->header, 1});
    forget_each(target, watch->header_copies);
    forget_each(target, watch->exits);
    return watch;
}

static void find_thread_locals(const TraceTarget *target, uint64_t thread_pointer,
                               WalkOptions *options)
{
    const uint64_t descriptor_bytes = 2304, padding_bytes = 64; /* glibc's */
    uint64_t size = 0;
    for (guint i = 0; i < target->images->len; i++) {
        const LoadedImage *image = &g_array_index(target->images, LoadedImage, i);
        uint64_t own = image->binary ? binary_thread_local_size(image->binary) : 0;
        if (i == 0)
            options->own_thread_locals = (ByteRange){thread_pointer - own, own};
        size += own ? own + padding_bytes : 0;
    }
    options->thread_locals = (ByteRange){thread_pointer - size, size + descriptor_bytes};
}

WalkOptions target_walk_options(const TraceTarget *target, const Snapshot *snapshot,
                                bool is_main_thread)
{
    const uint64_t main_stack_bytes = 100 << 20; /* the kernel keeps at least 128 MB free for it */
    WalkOptions options = {
        .stack_bottom = is_main_thread ? snapshot_stack_pointer(snapshot) - main_stack_bytes : 0,
        .latencies = latencies_of_host(),
    };
    find_thread_locals(target, snapshot_thread_pointer(snapshot), &options);
    return options;
}
