#include "planner/edits/hazard/review.h"

static void add_sentence(GPtrArray *sentences, char *sentence)
{
    if (g_ptr_array_find_with_equal_func(sentences, sentence, g_str_equal, NULL))
        g_free(sentence);
    else
        g_ptr_array_add(sentences, sentence);
}

void review_refuse(const Review *review, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_sentence(review->sharing->changes, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void review_note(const Review *review, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_sentence(review->sharing->notes, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

const char *review_place(const Review *review, TextPosition position)
{
    g_autofree char *file = g_path_get_basename(position.file ? position.file : "");
    g_autofree char *place = position.file == review->loop->position.file
                                 ? g_strdup_printf("line %d", position.line)
                                 : g_strdup_printf("%s:%d", file, position.line);
    return g_intern_string(place);
}

const ForeignCall *review_call(const Review *review, const char *names)
{
    for (guint index = 0; index < review->trace->calls->len; index++) {
        const ForeignCall *call = traced_call(review->trace, index);
        if (!call->is_method && word_in(call->name, names))
            return call;
    }
    return NULL;
}
