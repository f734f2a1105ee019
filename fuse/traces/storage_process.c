/* Reads a stopped process through a small cache of pages, unwinds it, and recognises glibc's
 * malloc blocks by their headers. */
#include "fuse/traces/storage_process.h"

#include "fuse/source/runtime_library.h"

enum { PAGE_BYTES = 4096, CACHED_PAGES = 256, READ_WORK = 40, MAX_FRAMES = 8192 };

typedef struct CachedPage {
    uint64_t number;
    bool is_readable;
    uint8_t bytes[PAGE_BYTES];
} CachedPage;

static const uint8_t *bytes_at(ProcessView *process, uint64_t address)
{
    uint64_t number = address / PAGE_BYTES;
    CachedPage *page = &process->pages[number % CACHED_PAGES];
    if (page->number != number) {
        process->work += READ_WORK;
        page->number = number;
        page->is_readable = process->stopped.read(process->stopped.context, number * PAGE_BYTES,
                                                  page->bytes, PAGE_BYTES) == PAGE_BYTES;
    }
    return page->is_readable ? page->bytes + address % PAGE_BYTES : NULL;
}

bool process_can_read(ProcessView *process, uint64_t address)
{
    return bytes_at(process, address) != NULL;
}

uint64_t process_word(ProcessView *process, uint64_t address)
{
    uint64_t word = 0;
    const uint8_t *bytes = bytes_at(process, address);
    if (bytes && address % PAGE_BYTES <= PAGE_BYTES - sizeof word)
        memcpy(&word, bytes, sizeof word);
    return word;
}

static bool read_saved_word(void *process, uint64_t address, uint64_t *word)
{
    *word = process_word(process, address);
    return process_can_read(process, address);
}

/* A chunk is in use if the next says so. Two more headers must fit, or the heap must end. */
uint64_t process_block_size(ProcessView *process, uint64_t address)
{
    enum { PREVIOUS_IN_USE = 1, MAPPED = 2, NEVER_SET = 8, FLAGS = 15, HEADER = 16, SMALLEST = 32 };
    uint64_t field = address % HEADER ? 0 : process_word(process, address - 8);
    uint64_t size = field & ~(uint64_t)FLAGS;
    uint64_t end = address - HEADER + size;
    if (size < SMALLEST || size >> 40 || field & NEVER_SET)
        return 0;
    if (field & MAPPED) {
        uint64_t mapping = address - HEADER - process_word(process, address - HEADER);
        bool fits = (field & FLAGS) == MAPPED && (mapping | end) % PAGE_BYTES == 0;
        return fits && process_can_read(process, end - 1) ? size - HEADER : 0;
    }
    for (int step = 0; step < 2 && (step == 0 || end % PAGE_BYTES); step++) {
        field = process_word(process, end + 8);
        if (field < HEADER || field >> 40 || field & (MAPPED | NEVER_SET) ||
            (step == 0 && !(field & PREVIOUS_IN_USE)))
            return 0;
        end += field & ~(uint64_t)FLAGS;
    }
    return size - 8;
}

const LoadedImage *process_image_at(const ProcessView *process, uint64_t address)
{
    for (int index = 0; index < process->stopped.image_count; index++) {
        const LoadedImage *image = &process->stopped.images[index];
        if (image->binary && address >= image->bias &&
            binary_contains(image->binary, address - image->bias))
            return image;
    }
    return NULL;
}

bool image_is_users(const LoadedImage *image)
{
    return image && image->binary &&
           runtime_library_kind(binary_path(image->binary)) == RUNTIME_NONE;
}

/* Completes a frame from its registers, and gives the row that led to its caller's. */
static const CfiRow *unwind(ProcessView *process, uint64_t code, StackFrame *frame,
                            CfiRegisters *caller)
{
    const LoadedImage *image = process_image_at(process, code);
    if (!image)
        return NULL;
    frame->binary = image_is_users(image) ? image->binary : NULL;
    frame->address = code - image->bias;
    const CfiRow *row = cfi_row_at(image->binary, frame->address);
    return row && cfi_step(row, &frame->registers, read_saved_word, process, &frame->cfa, caller)
               ? row
               : NULL;
}

void process_view_init(ProcessView *process, const StoppedProcess *stopped)
{
    *process = (ProcessView){.stopped = *stopped,
                             .reader = {read_saved_word, process, runtime_is_library_source},
                             .frames = g_array_new(FALSE, FALSE, sizeof(StackFrame)),
                             .pages = g_new0(CachedPage, CACHED_PAGES)};
    CfiRegisters registers = {.known = (1U << LOCATION_GENERAL_COUNT) - 1};
    memcpy(registers.values, stopped->registers, sizeof stopped->registers);
    for (uint64_t code = stopped->ip; process->frames->len < MAX_FRAMES;) {
        StackFrame frame = {.registers = registers};
        const CfiRow *row = unwind(process, code, &frame, &registers);
        if (!row)
            break;
        g_array_append_val(process->frames, frame);
        code = registers.values[CFI_PROGRAM_COUNTER] - !row->is_signal_frame;
    }
}

void process_view_clear(ProcessView *process)
{
    g_clear_pointer(&process->frames, g_array_unref);
    g_clear_pointer(&process->pages, g_free);
}

bool process_stack_holds(const ProcessView *process, uint64_t address)
{
    const GArray *frames = process->frames;
    return frames->len > 0 &&
           address >= process->stopped.registers[CFI_STACK_POINTER] - ABI_RED_ZONE_BYTES &&
           address < g_array_index(frames, StackFrame, frames->len - 1).cfa;
}

/* Once the loop's caller has returned too, any frame may be that of a later call. */
LoopSite process_locate_loop(ProcessView *process, const LoopFrame *loop)
{
    LoopSite site = {
        .scope = {.line = loop->line, .end_line = loop->end_line, .depth = loop->depth},
        .first_caller = process->frames->len};
    StackFrame *header = &site.scope.header;
    CfiRegisters caller;
    header->registers =
        (CfiRegisters){.values = {[CFI_FRAME_POINTER] = loop->frame_pointer, loop->stack_pointer},
                       .known = 1U << CFI_FRAME_POINTER | 1U << CFI_STACK_POINTER};
    if (!unwind(process, loop->header, header, &caller))
        return site;
    for (unsigned index = 0; index < process->frames->len; index++) {
        const StackFrame *frame = &g_array_index(process->frames, StackFrame, index);
        if (frame->cfa == header->cfa && frames_share_function(frame, header))
            site.live = frame;
        if (frame->registers.values[CFI_STACK_POINTER] == header->cfa)
            site.first_caller = index;
    }
    return site;
}
