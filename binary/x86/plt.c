/* Names each PLT stub after the import that it jumps to. */
#include "binary/binary.h"
#include "binary/internal.h"

#include <string.h>

/* Every linker's stub holds `jmp *slot(%rip)`, perhaps after endbr64, a prefix or a move. */
static const char *stub_import(Binary *binary, Cursor code, uint64_t address)
{
    const uint64_t jump_opcode = 0x25ff;
    const uint64_t jump_size = 6;
    for (; code.left >= jump_size; cursor_take(&code, 1), address++) {
        Cursor jump = code;
        SlotTarget target;
        if (cursor_unsigned(&jump, 2) == jump_opcode &&
            binary_slot_target(binary, address + jump_size + (uint64_t)cursor_signed(&jump, 4),
                               &target))
            return target.name;
    }
    return NULL;
}

static uint64_t stub_size(const ElfSection *section)
{
    /* GNU ld leaves the entry size out of a static program, whose stubs are `jmp; xchg %ax,%ax`. */
    static const uint8_t short_stub_padding[] = {0x66, 0x90};
    bool is_short =
        section->stored.left >= 8 && memcmp(section->stored.next + 6, short_stub_padding, 2) == 0;
    return is_short ? 8 : 16;
}

void linkage_append_stubs(Binary *binary, GArray *symbols, GStringChunk *names)
{
    static const char *const tables[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t index = 0; index < G_N_ELEMENTS(tables); index++) {
        const ElfSection *section = elf_image_section(binary->image, tables[index]);
        if (!section)
            continue;
        Cursor code = section->stored;
        Symbol stub = {.address = section->header.sh_addr, .size = stub_size(section)};
        for (; code.left >= stub.size; stub.address += stub.size) {
            const char *import = stub_import(binary, cursor_take(&code, stub.size), stub.address);
            g_autofree char *name = import ? g_strconcat(import, "@plt", NULL) : NULL;
            stub.name = name ? g_string_chunk_insert(names, name) : NULL;
            g_array_append_val(symbols, stub);
        }
    }
}
