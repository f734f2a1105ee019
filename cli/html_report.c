/* Joins the page, its style, its scripts and the plan's JSON. */
#include "cli/html_report.h"

#include "cli/document.h"
#include "cli/output.h"
#include "cli/plan/json.h"
#include "profile/source.h"

/* The assembler copies files from cli/html/ into the program, each as one string. */
#define EMBED(name, includes)                                                      \
    __asm__(".pushsection .rodata\n" #name ":\n" includes ".byte 0\n.popsection"); \
    extern const char(name)[] __attribute__((visibility("hidden")))
#define FILE_OF(name) ".incbin \"cli/html/" name "\"\n"

EMBED(html_page, FILE_OF("report.html"));
EMBED(html_style, FILE_OF("report.css"));
EMBED(html_script, FILE_OF("common.js") FILE_OF("flame.js") FILE_OF("curve.js") FILE_OF("detail.js")
                       FILE_OF("report.js"));

static json_t *source_json(const Profile *profile, const SourceFile *source)
{
    g_auto(GStrv) lines = source_lines(source);
    json_t *text = json_array(), *shares = json_array();
    for (char **line = lines; *line; line++)
        json_array_append_new(text, json_string(*line));
    for (guint i = 0; i < profile->lines->len; i++) {
        const LineCost *cost = &g_array_index(profile->lines, LineCost, i);
        if (cost->file == source->path)
            json_array_append_new(
                shares, json_pack("[i, f]", cost->line, profile_share(profile, cost->seconds)));
    }
    return json_pack("{s:o, s:b, s:o, s:o}", "path", document_text(source->path), "is_stale",
                     source->is_stale, "lines", text, "shares", shares);
}

static char *sources_json(const Profile *profile)
{
    json_auto_t *sources = json_array();
    for (guint i = 0; i < profile->sources->len; i++)
        json_array_append_new(
            sources, source_json(profile, &g_array_index(profile->sources, SourceFile, i)));
    return json_dumps(sources, JSON_COMPACT | JSON_REAL_PRECISION(4));
}

/* With every '<' escaped, no name or source line can end the element that holds the data. */
static void append_json(GString *page, char *owned_json)
{
    g_autofree char *json = owned_json;
    for (const char *letter = json; *letter; letter++) {
        if (*letter == '<')
            g_string_append(page, "\\u003c");
        else
            g_string_append_c(page, *letter);
    }
}

static void append_panels(GString *page, const HtmlPanel *panels)
{
    for (const HtmlPanel *panel = panels; panel && panel->title; panel++) {
        g_autofree char *title = g_markup_escape_text(panel->title, -1);
        g_string_append_printf(page, "<section><h2>%s</h2>%s</section>\n", title, panel->markup);
    }
}

/* The page lets only the script with this digest run. */
static void append_script_digest(GString *page)
{
    guint8 digest[32];
    gsize length = sizeof digest;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)html_script, -1);
    g_checksum_get_digest(checksum, digest, &length);
    g_autofree char *encoded = g_base64_encode(digest, length);
    g_string_append(page, encoded);
}

static void append_part(GString *page, const char *name, const Plan *plan, const HtmlPanel *panels)
{
    if (g_str_equal(name, "digest"))
        append_script_digest(page);
    else if (g_str_equal(name, "style"))
        g_string_append(page, html_style);
    else if (g_str_equal(name, "panels"))
        append_panels(page, panels);
    else if (g_str_equal(name, "data"))
        append_json(page, plan_json(plan));
    else if (g_str_equal(name, "sources"))
        append_json(page, sources_json(plan->profile));
    else
        g_string_append(page, html_script);
}

bool html_report_write(const Plan *plan, const HtmlPanel *panels, const char *path, GError **error)
{
    /* Text and the names of parts alternate in the template, between pairs of at signs. */
    g_auto(GStrv) pieces = g_strsplit(html_page, "@@", -1);
    g_autoptr(GString) page = g_string_new(NULL);
    for (int i = 0; pieces[i]; i++) {
        if (i % 2)
            append_part(page, pieces[i], plan, panels);
        else
            g_string_append(page, pieces[i]);
    }
    return output_write(path, page->str, page->len, error);
}
