/* Unlike dladdr(), this does not wait for a thread that is running constructors in dlopen(). */
#include "preload/code_range.h"

#include <link.h>

/* Widens a range that holds only its start to the segment around it. */
static int find_segment(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    CodeRange *code = context;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && code->start - start < segment->p_memsz) {
            *code = (CodeRange){start, start + segment->p_memsz, object->dlpi_name};
            return 1;
        }
    }
    return 0;
}

CodeRange code_range_at(uintptr_t address)
{
    CodeRange code = {.start = address, .end = address + 1};
    dl_iterate_phdr(find_segment, &code);
    return code;
}
