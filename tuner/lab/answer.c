/* Outputs are compared line by line, as words and numbers. Spaces do not count, since the padding
 * of a number changes with it. */
#include "tuner/lab/answer.h"

#include <math.h>
#include <string.h>

enum { LONGEST_NUMBER = 64, QUOTED_BYTES = 60, WHOLE_LINE = (1 << 24) - 1 };
/* What a sum may change by when it is reordered, and the share of the largest number printed below
 * which a value is only rounding error, such as a residual. */
static const double ROUNDING = 1e-6, NOISE = 1e-9;
/* The last digit may differ too, in a number that has four or more. */
static const double COARSEST_PLACE = 1e-3;

typedef struct {
    const char *at, *end;
} Text;

typedef struct {
    Text text;
    bool is_number;
    double value, last_place; /* the second is 0 for an integer */
} Token;

struct Answer {
    GBytes *output;
    GArray *lines;       /* of Text */
    GHashTable *varying; /* see key_of() */
    guint head, tail;    /* the lines that are compared, from each end */
    bool has_gap;
    double largest;
};

static void *key_of(guint line, guint token)
{
    return GSIZE_TO_POINTER((gsize)line << 24 | MIN(token, WHOLE_LINE));
}

static GArray *lines_of(GBytes *output)
{
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(Text));
    gsize size = 0;
    const char *bytes = g_bytes_get_data(output, &size);
    for (gsize at = 0; at < size;) {
        const char *newline = memchr(bytes + at, '\n', size - at);
        Text line = {bytes + at, newline ? newline : bytes + size};
        g_array_append_val(lines, line);
        at = (gsize)(line.end - bytes) + 1;
    }
    return lines;
}

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && g_ascii_isdigit(*at))
        at++;
    return at;
}

static bool is_sign(const char *at, const char *end)
{
    return at < end && (*at == '-' || *at == '+');
}

static bool read_number(Text line, Token *token)
{
    const char *first = line.at + is_sign(line.at, line.end);
    const char *point = skip_digits(first, line.end), *end = point;
    if (point < line.end && *point == '.')
        end = skip_digits(point + 1, line.end);
    long decimals = MAX(end - point - 1, 0);
    if (point == first && decimals == 0)
        return false;
    const char *mark = end, *power = NULL;
    if (mark < line.end && *mark && strchr("eEdD", *mark)) {
        power = mark + 1 + is_sign(mark + 1, line.end);
        end = skip_digits(power, line.end) > power ? skip_digits(power, line.end) : mark;
    }
    char copy[LONGEST_NUMBER] = {0};
    if (end - line.at >= LONGEST_NUMBER || (end < line.end && *end == 'x'))
        return false;
    memcpy(copy, line.at, (size_t)(end - line.at));
    g_strdelimit(copy, "dD", 'e');
    double exponent = end > mark ? g_ascii_strtod(copy + (mark + 1 - line.at), NULL) : 0;
    *token = (Token){{line.at, end},
                     true,
                     g_ascii_strtod(copy, NULL),
                     end > point ? pow(10, exponent - (double)decimals) : 0};
    return true;
}

static bool next_token(Text *line, Token *token)
{
    while (line->at < line->end && g_ascii_isspace(*line->at))
        line->at++;
    if (line->at == line->end)
        return false;
    if (!read_number(*line, token)) {
        *token = (Token){.text = {line->at, line->at + 1}};
        while (g_ascii_isalnum(*line->at) && token->text.end < line->end &&
               g_ascii_isalnum(*token->text.end))
            token->text.end++;
    }
    line->at = token->text.end;
    return true;
}

static bool is_same_text(Text one, Text other)
{
    return one.end - one.at == other.end - other.at &&
           memcmp(one.at, other.at, (size_t)(one.end - one.at)) == 0;
}

static bool is_rounded(const Answer *answer, const Token *one, const Token *other)
{
    if (!one->is_number || !other->is_number || (!one->last_place && !other->last_place))
        return false;
    double size = fmax(fabs(one->value), fabs(other->value));
    /* %g leaves out zeros at the end, so the finer of the two tells the precision. */
    double place =
        fmin(one->last_place ? one->last_place : 1, other->last_place ? other->last_place : 1);
    double allowed = fmax(ROUNDING * size, place <= COARSEST_PLACE * size ? 1.01 * place : 0);
    return size <= NOISE * fmin(answer->largest, 1) || fabs(one->value - other->value) <= allowed;
}

static bool line_agrees(const Answer *answer, guint index, Text other)
{
    Text own = g_array_index(answer->lines, Text, index);
    if (is_same_text(own, other) ||
        g_hash_table_contains(answer->varying, key_of(index, WHOLE_LINE)))
        return true;
    Token one, two;
    for (guint i = 0; next_token(&own, &one); i++)
        if (!next_token(&other, &two) ||
            !(is_same_text(one.text, two.text) || is_rounded(answer, &one, &two) ||
              g_hash_table_contains(answer->varying, key_of(index, i))))
            return false;
    return !next_token(&other, &two);
}

Answer *answer_new(GBytes *output)
{
    Answer *answer = g_new0(Answer, 1);
    *answer =
        (Answer){g_bytes_ref(output), lines_of(output), .varying = g_hash_table_new(NULL, NULL)};
    answer->head = answer->lines->len;
    for (guint i = 0; i < answer->lines->len && answer->largest < 1; i++) {
        Text line = g_array_index(answer->lines, Text, i);
        for (Token token; next_token(&line, &token);)
            answer->largest = fmax(answer->largest, token.last_place ? fabs(token.value) : 0);
    }
    return answer;
}

void answer_free(Answer *answer)
{
    if (!answer)
        return;
    g_hash_table_unref(answer->varying);
    g_array_unref(answer->lines);
    g_bytes_unref(answer->output);
    g_free(answer);
}

static void learn_line(Answer *answer, guint index, Text other)
{
    Text own = g_array_index(answer->lines, Text, index);
    Token one, two;
    bool has_more = false;
    for (guint i = 0; (has_more = next_token(&own, &one)) && next_token(&other, &two); i++)
        if (!is_same_text(one.text, two.text))
            g_hash_table_add(answer->varying, key_of(index, i));
    if (has_more || next_token(&other, &two))
        g_hash_table_add(answer->varying, key_of(index, WHOLE_LINE));
}

void answer_learn(Answer *answer, GBytes *output, bool needs_same_lines)
{
    g_autoptr(GArray) lines = lines_of(output);
    guint count = answer->lines->len, shorter = MIN(count, lines->len), head = 0, tail = 0;
    for (guint i = 0; lines->len == count && i < count; i++)
        if (!is_same_text(g_array_index(answer->lines, Text, i), g_array_index(lines, Text, i)))
            learn_line(answer, i, g_array_index(lines, Text, i));
    if (lines->len == count || needs_same_lines)
        return;
    while (head < shorter && line_agrees(answer, head, g_array_index(lines, Text, head)))
        head++;
    while (head + tail < shorter &&
           line_agrees(answer, count - 1 - tail, g_array_index(lines, Text, lines->len - 1 - tail)))
        tail++;
    answer->head = MIN(answer->head, head);
    answer->tail = answer->has_gap ? MIN(answer->tail, tail) : tail;
    answer->has_gap = true;
}

bool answer_is_void(const Answer *answer)
{
    for (guint index = 0; index < answer->lines->len; index++) {
        Text line = g_array_index(answer->lines, Text, index);
        if ((index >= answer->head && index < answer->lines->len - answer->tail) ||
            g_hash_table_contains(answer->varying, key_of(index, WHOLE_LINE)))
            continue;
        Token token;
        for (guint i = 0; next_token(&line, &token); i++)
            if (!g_hash_table_contains(answer->varying, key_of(index, i)) &&
                (token.is_number || !g_hash_table_size(answer->varying)))
                return false;
    }
    return true;
}

static char *quoted(Text line)
{
    return g_strstrip(g_strndup(line.at, (gsize)MIN(line.end - line.at, QUOTED_BYTES)));
}

char *answer_difference(const Answer *answer, GBytes *output)
{
    g_autoptr(GArray) lines = lines_of(output);
    guint count = answer->lines->len, compared = answer->head + answer->tail;
    for (guint i = 0; i < MIN(compared, lines->len); i++) {
        guint own = i < answer->head ? i : count - (compared - i);
        guint other = i < answer->head ? i : lines->len - MIN(compared - i, lines->len);
        if (line_agrees(answer, own, g_array_index(lines, Text, other)))
            continue;
        g_autofree char *was = quoted(g_array_index(answer->lines, Text, own));
        g_autofree char *is = quoted(g_array_index(lines, Text, other));
        return g_strdup_printf("the output differs: line %u is \"%s\", and was \"%s\"", other + 1,
                               is, was);
    }
    if (answer->has_gap ? lines->len >= compared : lines->len == count)
        return NULL;
    return g_strdup_printf("the output differs: it has %u lines, and had %u", lines->len, count);
}
