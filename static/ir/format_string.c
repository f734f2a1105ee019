#include "static/ir/format_string.h"

#include <string.h>

bool format_string_parse(const char *text, size_t available, FormatArguments *arguments)
{
    *arguments = (FormatArguments){0};
    if (!text || !memchr(text, '\0', available))
        return false;
    while ((text = strchr(text, '%')) && arguments->integers < 32) {
        size_t options = strspn(++text, "0123456789-+ #.'*hlzjt");
        for (; options > 0 && arguments->integers < 32; options--)
            arguments->integers += *text++ == '*';
        char conversion = *text++;
        if (!conversion || !strchr("%diouxXcpsaAeEfFgG", conversion))
            return false;
        arguments->strings |= (uint64_t)(conversion == 's') << arguments->integers;
        arguments->integers += strchr("diouxXcps", conversion) != NULL;
        arguments->floats += strchr("aAeEfFgG", conversion) != NULL;
    }
    return !text;
}
