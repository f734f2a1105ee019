/* The tables of a profile. docs/reference/formats.md describes them. */
#include "profile/store/table.h"

const Table run_table = {&run_fields, {NULL}, NULL};
const Table build_table = {&build_fields, {NULL}, "id"};
const Table machine_table = {&machine_fields, {NULL}, "name"};
const Table parameter_table = {&parameter_fields, {NULL}, "name"};
const Table line_table = {&line_fields, {"run", "position"}, "run, position"};
const Table source_table = {&source_fields, {NULL}, "path"};
const Table region_table = {&region_fields, {"id", "parent"}, "id"};
const Table cost_table = {&cost_fields, {"run", "region"}, "run, region"};
const Table finding_table = {&finding_fields, {"region"}, "region"};

Table table_of_list(const FindingList *list)
{
    return (Table){list->element, {"region", "position"}, "region, position"};
}

static void for_each_table(void (*visit)(const Table *, GString *), GString *sql)
{
    const Table *const tables[] = {&run_table,       &build_table, &machine_table,
                                   &parameter_table, &line_table,  &source_table,
                                   &region_table,    &cost_table,  &finding_table};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        visit(tables[i], sql);
    for (size_t i = 0; i < FINDING_LIST_COUNT; i++) {
        Table table = table_of_list(&finding_lists[i]);
        visit(&table, sql);
    }
}

const char *table_column_type(FieldType type)
{
    if (type == FIELD_TEXT)
        return "TEXT";
    return type == FIELD_REAL || type == FIELD_AMOUNT ? "REAL" : "INT";
}

void table_append_definition(const Table *table, GString *sql)
{
    g_string_append_printf(sql, "CREATE TABLE %s(", table->fields->name);
    if (!table->primary_key)
        g_string_append(sql, "id INTEGER PRIMARY KEY, ");
    for (size_t i = 0; i < G_N_ELEMENTS(table->keys) && table->keys[i]; i++)
        g_string_append_printf(sql, "%s INT, ", table->keys[i]);
    for (size_t i = 0; i < table->fields->count; i++) {
        const Field *field = &table->fields->fields[i];
        g_string_append_printf(sql, "%s%s %s", i ? ", " : "", field->name,
                               table_column_type(field->type));
    }
    if (table->primary_key)
        g_string_append_printf(sql, ", PRIMARY KEY(%s)) WITHOUT ROWID;", table->primary_key);
    else
        g_string_append(sql, ");");
}

char *table_schema(void)
{
    GString *sql =
        g_string_new("CREATE TABLE string(id INTEGER PRIMARY KEY, text TEXT);"
                     "CREATE TABLE note(text TEXT, executable TEXT, UNIQUE(text, executable));"
                     "CREATE TABLE source_text(path TEXT UNIQUE, length INT, zlib BLOB);");
    for_each_table(table_append_definition, sql);
    return g_string_free(sql, FALSE);
}

static void append_relocation(const Table *table, GString *sql)
{
    for (size_t i = 0; i < table->fields->count; i++)
        if (table->fields->fields[i].type == FIELD_TEXT)
            g_string_append_printf(sql, "UPDATE OR REPLACE %1$s SET %2$s = replace(%2$s, ?1, '');",
                                   table->fields->name, table->fields->fields[i].name);
}

char **table_relocations(void)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    for_each_table(append_relocation, sql);
    g_string_append(sql, "UPDATE string SET text = replace(text, ?1, '');"
                         "UPDATE OR REPLACE source_text SET path = replace(path, ?1, '');"
                         "UPDATE OR REPLACE note SET text = replace(text, ?1, ''), "
                         "executable = replace(executable, ?1, '')");
    return g_strsplit(sql->str, ";", -1);
}

static void append_string_uses(const Table *table, GString *sql)
{
    for (size_t i = 0; i < table->fields->count; i++)
        if (table->fields->fields[i].type == FIELD_NAME)
            g_string_append_printf(sql, " UNION SELECT %s FROM %s", table->fields->fields[i].name,
                                   table->fields->name);
}

char *table_used_strings(void)
{
    GString *sql = g_string_new("SELECT 0");
    for_each_table(append_string_uses, sql);
    return g_string_free(sql, FALSE);
}
