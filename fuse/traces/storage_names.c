/* Finds whether a byte is in an image, the stack or the heap, and names it from the static
 * variables, the frame's variables or a search of the heap. */
#include "fuse/traces/storage_names.h"

#include "binary/dwarf/frame_slots.h"
#include "binary/dwarf/static_variables.h"
#include "fuse/traces/storage_heap.h"
#include "static/code.h"

enum { PAGE_BYTES = 4096, MAX_STACK_BYTES = 8 << 20 };

typedef struct {
    LoopFrame loop;
    LoopSite site;
    HeapSearch *heap;
} KnownLoop;

struct StorageNames {
    StoppedProcess stopped;
    ProcessView process;
    GPtrArray *loops; /* of KnownLoop */
    Lifter *lifter;
};

static void known_loop_free(void *data)
{
    KnownLoop *known = data;
    g_clear_pointer(&known->heap, heap_search_free);
    g_free(known);
}

StorageNames *storage_names_new(const StoppedProcess *process)
{
    StorageNames *names = g_new0(StorageNames, 1);
    names->stopped = *process;
    names->loops = g_ptr_array_new_with_free_func(known_loop_free);
    return names;
}

void storage_names_free(StorageNames *names)
{
    if (!names)
        return;
    g_ptr_array_unref(names->loops);
    process_view_clear(&names->process);
    g_clear_pointer(&names->lifter, lifter_free);
    g_free(names);
}

static KnownLoop *know_loop(StorageNames *names, const LoopFrame *loop)
{
    for (unsigned index = 0; index < names->loops->len; index++) {
        KnownLoop *known = g_ptr_array_index(names->loops, index);
        const LoopFrame *other = &known->loop;
        if (other->header == loop->header && other->stack_pointer == loop->stack_pointer &&
            other->line == loop->line && other->depth == loop->depth)
            return known;
    }
    KnownLoop *known = g_new0(KnownLoop, 1);
    known->loop = *loop;
    known->site = process_locate_loop(&names->process, loop);
    g_ptr_array_add(names->loops, known);
    return known;
}

/* One bit for each general register that an instruction's memory operand is computed from. */
static uint32_t address_registers(StorageNames *names, const StackFrame *code)
{
    CodeSpan span = {.address = code->address};
    span.bytes = code->binary ? binary_bytes(code->binary, code->address, &span.size) : NULL;
    Instruction instruction;
    MicroOp ops[LIFTER_MAX_OPS];
    if (!names->lifter)
        names->lifter = lifter_new();
    if (!span.bytes || !lifter_lift(names->lifter, span, &instruction, ops))
        return 0;
    uint32_t sources[UINT8_MAX + 1] = {0};
    for (unsigned number = 0; number < LOCATION_GENERAL_COUNT; number++)
        sources[number] = 1U << number;
    for (const MicroOp *op = ops; op < ops + instruction.op_count; op++) {
        uint32_t read[G_N_ELEMENTS(op->arguments)] = {0};
        for (size_t index = 0; index < G_N_ELEMENTS(read); index++)
            if (op->arguments[index].kind == ARGUMENT_LOCATION)
                read[index] = sources[op->arguments[index].location];
        if (op->opcode >= OP_LOAD && op->opcode <= OP_FILL_MEMORY)
            return op->opcode == OP_COPY_MEMORY ? 0 : read[0];
        sources[op->result] = read[0] | read[1] | read[2];
    }
    return 0;
}

static NamedStorage stored_in(Storage storage, NamedPart part, bool is_iteration_local)
{
    return (NamedStorage){part.name, storage,       part.begin,
                          part.size, part.is_array, is_iteration_local};
}

/* `base` is the image's bias, or the thread pointer. */
static NamedPart find_static(const LoadedImage *image, uint64_t base, const StackFrame *code,
                             uint64_t address)
{
    StaticVariable variable;
    uint64_t code_address = code->binary == image->binary ? code->address : 0;
    if (!(image_is_users(image)
              ? static_variable_at(image->binary, code_address, address - base, &variable)
              : static_symbol_at(image->binary, address - base, &variable)))
        return (NamedPart){0};
    NamedPart whole = {variable.name, base + variable.address, .size = variable.size};
    return data_part_at(whole, NULL, variable.type, variable.piece_offset, address);
}

/* Below the frames, the stack reaches as far as memory has no gap. */
static bool is_in_stack(ProcessView *process, const KnownLoop *known, uint64_t address)
{
    uint64_t bottom = known->loop.stack_pointer;
    if (process_stack_holds(process, address) || address >= bottom)
        return process_stack_holds(process, address) || address < known->site.scope.header.cfa;
    if (bottom - address > MAX_STACK_BYTES)
        return false;
    while (address < bottom && process_can_read(process, address))
        address += PAGE_BYTES;
    return address >= bottom;
}

/* Arguments lie in the caller's frame, but only the callee has names for them. */
static FrameSlot find_in_stack(StorageNames *names, const LoopSite *site, const StackFrame *code,
                               uint64_t address)
{
    const ProcessView *process = &names->process;
    FrameSlot slot = {0};
    for (unsigned index = site->first_caller;
         address >= site->scope.header.cfa && index < process->frames->len; index++) {
        const StackFrame *frame = &g_array_index(process->frames, StackFrame, index);
        if (address < frame->cfa) {
            slot = frame_slot_at(&process->reader, frame, address);
            break;
        }
    }
    FrameAccess access = {address, code, address_registers(names, code)};
    return slot.part.name ? slot : loop_slot_at(&process->reader, &site->scope, site->live, access);
}

static NamedPart find_in_heap(StorageNames *names, KnownLoop *known, const StackFrame *code,
                              uint64_t address)
{
    if (!known->heap)
        known->heap = heap_search_new(&names->process, &known->site);
    NamedPart part = heap_search_find(known->heap, address);
    if (!part.name)
        part.name =
            frame_pointer_variable(&names->process.reader, code, address_registers(names, code));
    return part.name || part.size > 0 ? part : heap_search_guess(known->heap, address);
}

NamedStorage storage_names_find(StorageNames *names, const LoopFrame *loop, uint64_t address,
                                uint64_t instruction)
{
    ProcessView *process = &names->process;
    if (!process->frames)
        process_view_init(process, &names->stopped);
    KnownLoop *known = know_loop(names, loop);
    const LoadedImage *image = process_image_at(process, instruction);
    StackFrame code = {0};
    if (image_is_users(image))
        code = (StackFrame){.binary = image->binary, .address = instruction - image->bias};

    const StackFrame *near = code.binary ? &code : &known->site.scope.header;
    if ((image = process_image_at(process, address)))
        return stored_in(STORAGE_GLOBAL, find_static(image, image->bias, near, address), false);
    uint64_t thread = names->stopped.thread_pointer;
    if (address < thread && image_is_users(names->stopped.images)) {
        NamedPart part = find_static(names->stopped.images, thread, near, address);
        if (part.name)
            return stored_in(STORAGE_GLOBAL, part, false);
    }
    if (!is_in_stack(process, known, address))
        return stored_in(STORAGE_HEAP, find_in_heap(names, known, &code, address), false);
    FrameSlot slot = find_in_stack(names, &known->site, &code, address);
    return stored_in(STORAGE_STACK, slot.part, slot.is_iteration_local);
}
