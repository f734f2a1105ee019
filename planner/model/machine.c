/* Reads, writes and caches machine models. */
#include "planner/model/machine.h"

#include "planner/model/machine_probe.h"
#include "profile/source.h"
#include "profile/store/fields.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <math.h>
#include <string.h>

enum { MOST_CORES = 1 << 16, LARGEST_FILE_BYTES = 1 << 20 };
/* How long a model is used. A virtual machine may move, and a busy one may calm down. */
static const double SETTLED_LIFE_SECONDS = 7 * 24 * 3600, DISTURBED_LIFE_SECONDS = 120;

MachineModel machine_typical(void)
{
    return (MachineModel){
        .name = g_intern_static_string("a typical machine"),
        .cores = 8,
        .fork_join_seconds = 1e-6,
        .reduction_seconds = 1e-7,
        .core_bandwidth = 15e9,
        .total_bandwidth = 50e9,
        .private_cache_bytes = 1 << 20,
        .shared_cache_bytes = 32 << 20,
    };
}

bool machine_is_usable(const MachineModel *machine)
{
    return machine->name && machine->cores > 0 && machine->core_bandwidth >= 1 &&
           machine->total_bandwidth >= 1;
}

json_t *machine_to_json(const MachineModel *machine)
{
    g_autofree char *name = g_utf8_make_valid(machine->name, -1);
    json_t *object = json_pack("{s:s, s:i}", "name", name, "cores", machine->cores);
    for (size_t i = 0; i < machine_fields.count; i++) {
        const Field *field = &machine_fields.fields[i];
        if (field->type == FIELD_AMOUNT)
            json_object_set_new(object, field->name,
                                json_real(G_STRUCT_MEMBER(double, machine, field->offset)));
    }
    return object;
}

/* Returns what the value should have been, or NULL once it is set. */
static const char *set_field(MachineModel *machine, const Field *field, const json_t *value)
{
    double number = json_is_number(value) ? json_number_value(value) : NAN;
    if (field->type == FIELD_TEXT) {
        machine->name = g_intern_string(json_string_value(value));
        return machine->name ? NULL : "a string";
    }
    if (field->type == FIELD_INT) {
        if (!(number >= 1 && number <= MOST_CORES) || number != floor(number))
            return "a whole number from 1 to 65536";
        machine->cores = (int)number;
        return NULL;
    }
    bool is_time = g_str_has_suffix(field->name, "_seconds");
    G_STRUCT_MEMBER(double, machine, field->offset) = number;
    if (is_time)
        return number >= 0 && number <= 1 ? NULL : "a number of seconds from 0 to 1";
    return number >= 1024 && number <= 1e18 ? NULL : "a number of bytes from 1024 to 1e18";
}

static bool fail_unknown_key(const char *path, const char *key, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < machine_fields.count; i++)
        g_string_append_printf(known, "%s%s", i ? ", " : "", machine_fields.fields[i].name);
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "%s: \"%s\" is not one of %s", path, key,
                known->str);
    return false;
}

static bool set_member(const char *path, const char *key, const json_t *value,
                       MachineModel *machine, GError **error)
{
    for (size_t i = 0; i < machine_fields.count; i++) {
        if (strcmp(key, machine_fields.fields[i].name) != 0)
            continue;
        const char *wanted = set_field(machine, &machine_fields.fields[i], value);
        if (wanted)
            g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "%s: \"%s\" must be %s", path, key,
                        wanted);
        return !wanted;
    }
    return fail_unknown_key(path, key, error);
}

static json_t *read_object(const char *path, GError **error)
{
    FILE *file = fopen(path, "re");
    g_autofree char *text = g_malloc0(LARGEST_FILE_BYTES + 1);
    size_t length = file ? fread(text, 1, LARGEST_FILE_BYTES, file) : 0;
    int number = !file || ferror(file) ? errno : 0;
    if (file)
        (void)fclose(file);
    if (number) {
        g_set_error(error, G_FILE_ERROR, (int)g_file_error_from_errno(number), "cannot read %s: %s",
                    path, g_strerror(number));
        return NULL;
    }
    size_t skipped = source_mark_length(text);
    json_error_t problem;
    json_t *object = json_loadb(text + skipped, length - skipped, JSON_REJECT_DUPLICATES, &problem);
    if (json_is_object(object))
        return object;
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                "%s:%d: %s; a machine model is one JSON object in UTF-8", path,
                object ? 1 : problem.line, object ? "found an array" : problem.text);
    json_decref(object);
    return NULL;
}

bool machine_read_file(const char *path, MachineModel *machine, GError **error)
{
    json_auto_t *object = read_object(path, error);
    if (!object)
        return false;
    MachineModel read = *machine;
    read.name = g_intern_string(path);
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value)
    {
        if (!json_is_null(value) && !set_member(path, key, value, &read, error))
            return false;
    }
    *machine = read;
    return true;
}

/* A home directory may be shared by many hosts, and a host's allowed cores vary. */
static char *cache_path(bool is_disturbed)
{
    g_autofree char *name = g_strdup_printf("machine-%s-%d%s.json", g_get_host_name(),
                                            machine_allowed_cores(), is_disturbed ? "-busy" : "");
    return g_build_filename(g_get_user_cache_dir(), "kremperf", name, NULL);
}

static bool read_cache(const char *path, double life_seconds, MachineModel *machine)
{
    GStatBuf status;
    return g_stat(path, &status) == 0 && difftime(time(NULL), status.st_mtime) < life_seconds &&
           machine_read_file(path, machine, NULL);
}

/* A cache that cannot be written costs only another measurement. */
static void write_cache(const char *path, const MachineModel *machine)
{
    g_autofree char *directory = g_path_get_dirname(path);
    json_auto_t *object = machine_to_json(machine);
    g_autofree char *text = json_dumps(object, JSON_INDENT(2) | JSON_REAL_PRECISION(4));
    if (g_mkdir_with_parents(directory, 0700) == 0)
        g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL);
}

MachineModel machine_of_host(void)
{
    g_autofree char *settled_path = cache_path(false);
    g_autofree char *disturbed_path = cache_path(true);
    MachineModel machine = machine_typical();
    if (read_cache(settled_path, SETTLED_LIFE_SECONDS, &machine) ||
        read_cache(disturbed_path, DISTURBED_LIFE_SECONDS, &machine))
        return machine;
    bool is_settled = machine_measure(&machine);
    write_cache(is_settled ? settled_path : disturbed_path, &machine);
    return machine;
}
