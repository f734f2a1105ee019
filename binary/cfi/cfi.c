/* Finds, caches and applies the unwind rows of a Binary. */
#include "binary/cfi/cfi.h"
#include "binary/cfi/cfi_landing.h"
#include "binary/cfi/cfi_program.h"
#include "binary/debug_file.h"

struct FrameCache {
    CfiTable *eh_frame;
    GOnce debug_frame; /* read only once .eh_frame has a gap */
    GMutex lock;
    GHashTable *row_by_address;
    GHashTable *distinct_rows; /* a whole program has few */
};

/* Rows are compared by content, which leaves out the padding after the last field. */
static const size_t row_content_size = offsetof(CfiRow, is_signal_frame) + sizeof(bool);

static unsigned hash_row(const void *data)
{
    const CfiRow *row = data;
    unsigned hash = (unsigned)row->cfa.offset;
    for (int number = 0; number < CFI_REGISTER_COUNT; number++)
        hash = hash * 31 + (unsigned)row->registers[number].offset;
    return hash;
}

static gboolean rows_are_equal(const void *left, const void *right)
{
    return memcmp(left, right, row_content_size) == 0;
}

static CfiTable *load_eh_frame(const ElfImage *image)
{
    const Elf64_Phdr *segment = elf_image_segment(image, PT_GNU_EH_FRAME);
    const ElfSection *section = elf_image_section(image, ".eh_frame");
    CfiSection header = {0};
    CfiSection frames = {0};
    if (segment)
        header = (CfiSection){.bytes = elf_image_bytes_at(image, segment->p_vaddr),
                              .address = segment->p_vaddr};
    if (section) {
        frames = (CfiSection){.bytes = section->stored, .address = section->header.sh_addr};
    } else if (segment) {
        frames.address = cfi_header_target(header);
        frames.bytes = elf_image_bytes_at(image, frames.address);
    }
    return cfi_table_from_header(frames, header);
}

static void *load_debug_frame(void *data)
{
    Binary *binary = data;
    ElfSection *section = elf_image_section(binary->image, ".debug_frame");
    if (!section && debug_file_local(binary))
        section = elf_image_section(debug_file_local(binary), ".debug_frame");
    return cfi_table_scan(
        (CfiSection){.bytes = elf_section_contents(section), .is_debug_frame = true});
}

static void *load_cache(void *image)
{
    FrameCache *cache = g_new0(FrameCache, 1);
    cache->eh_frame = load_eh_frame(image);
    g_mutex_init(&cache->lock);
    cache->row_by_address = g_hash_table_new(NULL, NULL);
    cache->distinct_rows = g_hash_table_new_full(hash_row, rows_are_equal, g_free, NULL);
    return cache;
}

void frame_cache_free(FrameCache *cache)
{
    if (!cache)
        return;
    cfi_table_free(cache->eh_frame);
    cfi_table_free(cache->debug_frame.retval);
    g_mutex_clear(&cache->lock);
    g_hash_table_unref(cache->row_by_address);
    g_hash_table_unref(cache->distinct_rows);
    g_free(cache);
}

static FrameCache *cache_of(Binary *binary)
{
    return g_once(&binary->frames, load_cache, binary->image);
}

static const CfiTable *debug_frame_of(Binary *binary)
{
    return g_once(&cache_of(binary)->debug_frame, load_debug_frame, binary);
}

static bool is_in_image(const Binary *binary, const CfiEntry *entry)
{
    return entry->size <= elf_image_bytes_at(binary->image, entry->address).left;
}

static bool find_entry(Binary *binary, uint64_t address, CfiEntry *entry)
{
    return (cfi_table_find(cache_of(binary)->eh_frame, address, entry) ||
            cfi_table_find(debug_frame_of(binary), address, entry)) &&
           is_in_image(binary, entry);
}

GArray *cfi_catches(Binary *binary, uint64_t address)
{
    GArray *catches = g_array_new(false, false, sizeof(CfiCatch));
    CfiEntry entry;
    if (cfi_table_find(cache_of(binary)->eh_frame, address, &entry) && entry.exception_table) {
        CfiSection table = {.bytes = elf_image_bytes_at(binary->image, entry.exception_table),
                            .address = entry.exception_table};
        cfi_list_catches(&table, entry.address, catches);
    }
    return catches;
}

static bool copy_first_row(void *context, uint64_t start G_GNUC_UNUSED, uint64_t end G_GNUC_UNUSED,
                           const CfiRow *row)
{
    *(CfiRow **)context = g_memdup2(row, sizeof *row);
    return false;
}

static CfiRow *compute_row(Binary *binary, FrameCache *cache, uint64_t address)
{
    CfiEntry entry;
    CfiRow *row = NULL;
    if (find_entry(binary, address, &entry))
        cfi_program_run(&entry, address, copy_first_row, &row);
    if (!row)
        return NULL;
    CfiRow *known = g_hash_table_lookup(cache->distinct_rows, row);
    if (known) {
        g_free(row);
        return known;
    }
    g_hash_table_add(cache->distinct_rows, row);
    return row;
}

const CfiRow *cfi_row_at(Binary *binary, uint64_t address)
{
    FrameCache *cache = cache_of(binary);
    g_mutex_lock(&cache->lock);
    CfiRow *row = g_hash_table_lookup(cache->row_by_address, GSIZE_TO_POINTER(address));
    if (!row && (row = compute_row(binary, cache, address)))
        g_hash_table_insert(cache->row_by_address, GSIZE_TO_POINTER(address), row);
    g_mutex_unlock(&cache->lock);
    return row;
}

typedef struct {
    const CfiRegisters *frame;
    CfiReadWord read_word;
    void *context;
    const uint64_t *cfa; /* NULL while the CFA itself is being found */
} RuleInputs;

static bool read_base(const RuleInputs *step, unsigned base, uint64_t *value)
{
    if (base == CFI_BASE_CFA ? !step->cfa : !(step->frame->known >> base & 1))
        return false;
    *value = base == CFI_BASE_CFA ? *step->cfa : step->frame->values[base];
    return true;
}

static bool apply_rule(const RuleInputs *step, CfiRule rule, unsigned number, uint64_t *value)
{
    if (rule.kind == CFI_RULE_SAME)
        return read_base(step, number, value);
    if ((rule.kind != CFI_RULE_VALUE && rule.kind != CFI_RULE_LOAD) ||
        !read_base(step, rule.base, value))
        return false;
    *value += (uint64_t)rule.offset;
    if (rule.kind == CFI_RULE_LOAD && !step->read_word(step->context, *value, value))
        return false;
    *value += (uint64_t)rule.addend;
    return true;
}

bool cfi_step(const CfiRow *row, const CfiRegisters *frame, CfiReadWord read_word, void *context,
              uint64_t *cfa, CfiRegisters *caller)
{
    RuleInputs step = {.frame = frame, .read_word = read_word, .context = context};
    if (!apply_rule(&step, row->cfa, CFI_BASE_CFA, cfa))
        return false;
    step.cfa = cfa;
    CfiRegisters recovered = {0};
    for (unsigned number = 0; number < CFI_REGISTER_COUNT; number++) {
        uint64_t value;
        if (apply_rule(&step, row->registers[number], number, &value)) {
            recovered.values[number] = value;
            recovered.known |= 1U << number;
        }
    }
    *caller = recovered;
    return true;
}

void cfi_append_function_bounds(Binary *binary, GArray *symbols)
{
    const CfiTable *tables[] = {cache_of(binary)->eh_frame, debug_frame_of(binary)};
    for (size_t table = 0; table < G_N_ELEMENTS(tables); table++) {
        for (size_t index = 0; index < cfi_table_count(tables[table]); index++) {
            CfiEntry entry;
            if (cfi_table_entry(tables[table], index, &entry) && is_in_image(binary, &entry))
                g_array_append_vals(symbols,
                                    &(Symbol){.address = entry.address, .size = entry.size}, 1);
        }
    }
}

static bool compact_rows_agree(const CfiCompactRow *left, const CfiCompactRow *right)
{
    return memcmp(&left->cfa, &right->cfa, sizeof(CfiRule)) == 0 &&
           memcmp(&left->frame_pointer, &right->frame_pointer, sizeof(CfiRule)) == 0 &&
           memcmp(&left->program_counter, &right->program_counter, sizeof(CfiRule)) == 0 &&
           left->is_signal_frame == right->is_signal_frame;
}

static CfiCompactRow *last_row(GArray *rows)
{
    return rows->len > 0 ? &g_array_index(rows, CfiCompactRow, rows->len - 1) : NULL;
}

/* The array always ends with a gap, which the next row replaces if it follows directly. */
static bool append_compact_row(void *context, uint64_t start, uint64_t end, const CfiRow *row)
{
    GArray *rows = context;
    CfiCompactRow gap = {.address = end};
    CfiCompactRow compact = {
        .address = start,
        .cfa = row->cfa,
        .frame_pointer = row->registers[CFI_FRAME_POINTER],
        .program_counter = row->registers[CFI_PROGRAM_COUNTER],
        .is_signal_frame = row->is_signal_frame,
    };
    if (rows->len > 0 && last_row(rows)->address == start)
        g_array_set_size(rows, rows->len - 1);
    if (rows->len == 0 || !compact_rows_agree(last_row(rows), &compact))
        g_array_append_val(rows, compact);
    g_array_append_val(rows, gap);
    return true;
}

GArray *cfi_function_rows(Binary *binary, uint64_t address)
{
    CfiEntry entry;
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(CfiCompactRow));
    if (find_entry(binary, address, &entry))
        cfi_program_run(&entry, 0, append_compact_row, rows);
    return rows;
}

bool cfi_compact_row_at(Binary *binary, uint64_t address, CfiCompactRow *row, uint64_t *end)
{
    g_autoptr(GArray) rows = cfi_function_rows(binary, address);
    const CfiCompactRow *found = address_array_floor(rows, address);
    if (!found || found == last_row(rows))
        return false;
    *row = found[0];
    *end = found[1].address;
    return true;
}
