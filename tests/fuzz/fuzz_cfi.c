/* Call frame information: as a bare section of either kind, and inside a whole ELF image. */
#include "binary/cfi/cfi.h"
#include "binary/cfi/cfi_program.h"

#include <elf.h>

enum { ROW_LIMIT = 2000 };

static bool read_word(void *context G_GNUC_UNUSED, uint64_t address, uint64_t *word)
{
    *word = ~address;
    return address % 3 != 0;
}

static bool apply_row(void *rows, uint64_t start, uint64_t end, const CfiRow *row)
{
    g_assert(start < end);
    CfiRegisters registers = {.known = UINT32_MAX};
    uint64_t cfa;
    cfi_step(row, &registers, read_word, NULL, &cfa, &registers);
    return ++*(int *)rows < ROW_LIMIT;
}

static void run_table(CfiTable *table)
{
    int rows = 0;
    for (size_t index = 0; index < cfi_table_count(table) && rows < ROW_LIMIT; index++) {
        CfiEntry entry;
        if (cfi_table_entry(table, index, &entry) && cfi_table_find(table, entry.address, &entry))
            cfi_program_run(&entry, 0, apply_row, &rows);
    }
    cfi_table_free(table);
}

static void run_image(const uint8_t *data, size_t size)
{
    g_autoptr(Binary) binary = binary_open_memory(data, size, "fuzz", NULL);
    if (!binary)
        return;
    size_t count;
    const Symbol *functions = binary_functions(binary, &count);
    for (size_t index = 0; index < count; index++) {
        g_free(symbol_demangle(functions[index].name));
        cfi_row_at(binary, functions[index].address + functions[index].size / 2);
        g_array_unref(cfi_function_rows(binary, functions[index].address));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0) {
        run_image(data, size);
        return 0;
    }
    CfiSection section = {.bytes = cursor_over(data, size), .address = 0x2000};
    CfiSection header = {.bytes = cursor_over(data + size / 2, size - size / 2), .address = 0x2100};
    run_table(cfi_table_from_header(section, header));
    section.is_debug_frame = true;
    run_table(cfi_table_scan(section));
    return 0;
}
