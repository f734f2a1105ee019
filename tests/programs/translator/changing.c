/* Runs code that it then replaces: in place, behind mprotect, by a new mapping, and in its own
 * text. It prints what each version returns. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, ALL = PROT_READ | PROT_WRITE | PROT_EXEC };

__asm__(".text; .balign 4096; in_text: mov $7, %eax; ret; .balign 4096");
extern char in_text[] __attribute__((visibility("hidden")));

static void compile(void *code, uint8_t result)
{
    memcpy(code, (uint8_t[]){0xb8, result, 0, 0, 0, 0xc3}, 6);
}

static void run(void *code)
{
    printf("%d ", ((int (*)(void))code)());
}

int main(void)
{
    void *code = mmap(NULL, PAGE, ALL, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int result = 1; result <= 3; result++) {
        compile(code, result);
        run(code);
    }
    for (int result = 4; result <= 5; result++) {
        mprotect(code, PAGE, PROT_READ | PROT_WRITE);
        compile(code, result);
        mprotect(code, PAGE, PROT_READ | PROT_EXEC);
        run(code);
    }
    munmap(code, PAGE);
    compile(mmap(code, PAGE, ALL, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), 6);
    run(code);
    run(in_text);
    mprotect(in_text, PAGE, ALL);
    compile(in_text, 8);
    run(in_text);
}
