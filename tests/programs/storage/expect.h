/* How a program tells the test what its memory should be called, and stops to be examined. */
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In place of a size: the whole malloc block that starts there; or any extent around the byte. */
enum { BLOCK = -1, ANY_EXTENT = 0 };

/* The call stands for the header of the loop whose statement has these lines. */
void mark_loop(int line, int end_line);
/* `text` is a regular expression for the name or "-", the storage, and then "array" and "local"
 * where they hold. */
void expect(const volatile void *begin, long size, const char *text);
/* The same, for the byte as the instruction at `code` sees it. */
void expect_at(const volatile void *begin, long size, const char *text, const void *code);
void stop(void);

#ifdef __cplusplus
}
#endif
