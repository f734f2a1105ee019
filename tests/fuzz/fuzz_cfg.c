/* Lifts arbitrary bytes, and builds their graphs as the code of a small program. */
#include "static/cfg/cfg.h"
#include "tests/support/well_formed.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

enum { LOAD_ADDRESS = 0x1000, FUNCTION_COUNT = 3 };
enum { SECTION_TEXT = 1, SECTION_SYMBOLS, SECTION_NAMES, SECTION_COUNT };
static const char names[] = "\0.text\0.symtab\0.strtab\0f.cold\0f\0other";

/* The input follows this, and is split between a cold part, its parent and another function. */
typedef struct {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr sections[SECTION_COUNT];
    Elf64_Sym symbols[FUNCTION_COUNT + 1];
    char names[sizeof names];
} Headers;

static Elf64_Word name_offset(const char *name)
{
    return (const char *)memmem(names, sizeof names, name, strlen(name) + 1) - names;
}

static Headers headers_for(size_t size)
{
    uint64_t code = LOAD_ADDRESS + sizeof(Headers);
    uint64_t quarter = size / 4;
    unsigned char function = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);
    Headers headers = {
        .header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_type = ET_EXEC,
                   .e_machine = EM_X86_64,
                   .e_version = EV_CURRENT,
                   .e_phoff = offsetof(Headers, segment),
                   .e_shoff = offsetof(Headers, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 1,
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = SECTION_COUNT,
                   .e_shstrndx = SECTION_NAMES},
        .segment = {.p_type = PT_LOAD,
                    .p_flags = PF_R | PF_X,
                    .p_vaddr = LOAD_ADDRESS,
                    .p_filesz = sizeof(Headers) + size,
                    .p_memsz = sizeof(Headers) + size},
    };
    headers.sections[SECTION_TEXT] = (Elf64_Shdr){.sh_name = name_offset(".text"),
                                                  .sh_type = SHT_PROGBITS,
                                                  .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                                  .sh_addr = code,
                                                  .sh_offset = sizeof(Headers),
                                                  .sh_size = size};
    headers.sections[SECTION_SYMBOLS] = (Elf64_Shdr){.sh_name = name_offset(".symtab"),
                                                     .sh_type = SHT_SYMTAB,
                                                     .sh_offset = offsetof(Headers, symbols),
                                                     .sh_size = sizeof headers.symbols,
                                                     .sh_link = SECTION_NAMES,
                                                     .sh_entsize = sizeof(Elf64_Sym)};
    headers.sections[SECTION_NAMES] = (Elf64_Shdr){.sh_name = name_offset(".strtab"),
                                                   .sh_type = SHT_STRTAB,
                                                   .sh_offset = offsetof(Headers, names),
                                                   .sh_size = sizeof names};
    headers.symbols[1] =
        (Elf64_Sym){name_offset("f.cold"), function, 0, SECTION_TEXT, code, quarter};
    headers.symbols[2] =
        (Elf64_Sym){name_offset("f"), function, 0, SECTION_TEXT, code + quarter, 2 * quarter};
    headers.symbols[3] =
        (Elf64_Sym){name_offset("other"), function, 0, SECTION_TEXT, code + 3 * quarter, quarter};
    memcpy(headers.names, names, sizeof names);
    return headers;
}

static void check_block(const Cfg *cfg, int number)
{
    static const int successors_by_end[] = {
        [BLOCK_FALLS] = 1, [BLOCK_BRANCHES] = 2, [BLOCK_CALLS] = 1, [BLOCK_STOPS] = 0};
    const CfgBlock *block = &cfg->blocks[number];
    int successors = cfg->flow.first[number + 1] - cfg->flow.first[number];
    g_assert(block->end == BLOCK_SWITCHES ? successors > 0
                                          : successors == successors_by_end[block->end]);
    g_assert(cfg->forest->position[number] >= 0);
    for (int index = 0; index < block->instruction_count; index++) {
        int found = -1;
        g_assert_cmpstr(instruction_flaw(&block->instructions[index]), ==, NULL);
        int holder = cfg_block_at(cfg, block->instructions[index].address, &found);
        g_assert(block->is_copy || block->instructions[index].length == 0 ||
                 (holder == number && found == index));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Headers headers = headers_for(size);
    g_autoptr(GByteArray) image = g_byte_array_new();
    g_byte_array_append(image, (const uint8_t *)&headers, sizeof headers);
    g_byte_array_append(image, data, size);
    g_autoptr(Binary) binary = binary_open_memory(image->data, image->len, "input", NULL);
    g_assert(binary);
    CfgCache *cache = cfg_cache_new();
    for (int function = 1; function <= FUNCTION_COUNT; function++) {
        const Cfg *cfg = cfg_cache_get(cache, binary, headers.symbols[function].st_value);
        g_assert(cfg || size < 4);
        for (int block = 0; cfg && block < cfg->block_count; block++)
            check_block(cfg, block);
    }
    cfg_cache_free(cache);
    return 0;
}
