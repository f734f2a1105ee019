/* Lists the stored fields. Their names are the profile's column names. */
#include "profile/store/fields.h"

#include "profile/profile.h"

#include <string.h>

#define OF_SITE(member, type) NAMED(#member, Region, site.member, type, LARGEST_INT)
#define OF_COST(member, type) NAMED(#member, Region, self.member, type, LARGEST_INT)

static const Field run[] = {
    PLAIN(RunFacts, event, TEXT),
    PLAIN(RunFacts, executable, TEXT),
    PLAIN(RunFacts, cgroup, TEXT),
    PLAIN(RunFacts, host, TEXT),
    PLAIN(RunFacts, start_time, AMOUNT),
    PLAIN(RunFacts, seconds, AMOUNT),
    PLAIN(RunFacts, samples, COUNT),
    PLAIN(RunFacts, lost, COUNT),
    PLAIN(RunFacts, incomplete_stacks, COUNT),
    PLAIN(RunFacts, probe_hits, COUNT),
    PLAIN(RunFacts, cores, INT),
    PLAIN(RunFacts, threads, INT),
    PLAIN(RunFacts, merged, INT),
    PLAIN(RunFacts, interrupted, FLAG),
};
const FieldSet run_fields = FIELD_SET("run", RunFacts, run);

static const Field build[] = {
    PLAIN(Build, id, TEXT),
    PLAIN(Build, path, TEXT),
    PLAIN(Build, modified_time, AMOUNT),
    PLAIN(Build, has_lines, FLAG),
    LATE("owner", Build, owner.user, COUNT),
    LATE("has_owner", Build, owner.is_known, FLAG),
};
const FieldSet build_fields = FIELD_SET("build", Build, build);

static const Field machine[] = {
    PLAIN(MachineModel, name, TEXT),
    PLAIN(MachineModel, cores, INT),
    PLAIN(MachineModel, fork_join_seconds, AMOUNT),
    PLAIN(MachineModel, reduction_seconds, AMOUNT),
    PLAIN(MachineModel, core_bandwidth, AMOUNT),
    PLAIN(MachineModel, total_bandwidth, AMOUNT),
    PLAIN(MachineModel, private_cache_bytes, AMOUNT),
    PLAIN(MachineModel, shared_cache_bytes, AMOUNT),
};
const FieldSet machine_fields = FIELD_SET("machine", MachineModel, machine);

static const Field parameter[] = {
    PLAIN(Parameter, name, TEXT),
    PLAIN(Parameter, value, REAL),
};
const FieldSet parameter_fields = FIELD_SET("parameter", Parameter, parameter);

static const Field line[] = {
    PLAIN(LineCost, file, NAME),
    PLAIN(LineCost, line, INT),
    PLAIN(LineCost, seconds, AMOUNT),
};
const FieldSet line_fields = FIELD_SET("line", LineCost, line);

static const Field source[] = {
    PLAIN(SourceFile, path, TEXT),
    PLAIN(SourceFile, digest, TEXT),
    PLAIN(SourceFile, is_partial, FLAG),
    PLAIN(SourceFile, is_stale, FLAG),
    LATE("options", SourceFile, options, TEXT),
    LATE("has_macros", SourceFile, has_macros, FLAG),
};
const FieldSet source_fields = FIELD_SET("source", SourceFile, source);

static const Field region[] = {
    NAMED("kind", Region, site.kind, INT, REGION_WAITING),
    OF_SITE(build, NAME),
    OF_SITE(address, COUNT),
    OF_SITE(function, NAME),
    OF_SITE(file, NAME),
    OF_SITE(line, INT),
    OF_SITE(end_line, INT),
    NAMED("language", Region, site.language, INT, SOURCE_RUST),
    OF_SITE(is_inlined, FLAG),
    PLAIN(Region, already_parallel, FLAG),
    PLAIN(Region, is_recursive, FLAG),
    LATE("tuned_cores", Region, tuning.cores, INT),
    LATE("tuned_speedup", Region, tuning.speedup, AMOUNT),
    LATE("tuned_fault", Region, tuning.fault, TEXT),
    {"tuned_schedule", offsetof(Region, tuning.schedule.kind), FIELD_INT, SCHEDULE_GUIDED, true},
    LATE("tuned_chunk", Region, tuning.schedule.chunk, INT),
    LATE("tuned_least_extent", Region, tuning.least_extent, INT),
    LATE("tuned_deepening", Region, tuning.deepening, REAL),
    LATE("tuned_joins_previous", Region, tuning.joins_previous, FLAG),
};
const FieldSet region_fields = FIELD_SET("region", Region, region);

static const Field cost[] = {
    OF_COST(seconds, AMOUNT),      OF_COST(samples, COUNT),       OF_COST(cycles, AMOUNT),
    OF_COST(instructions, AMOUNT), OF_COST(cache_misses, AMOUNT), PLAIN(Region, entries, REAL),
};
const FieldSet cost_fields = FIELD_SET("cost", Region, cost);

static const Field finding[] = {
    CHOICE(Finding, verdict, VERDICT_TASKS),
    CHOICE(Finding, evidence, EVIDENCE_VERIFIED),
    PLAIN(Finding, reason, NAME),
    PLAIN(Finding, self_parallelism, REAL),
    PLAIN(Finding, trip_count, REAL),
    PLAIN(Finding, critical_cycles, REAL),
    PLAIN(Finding, recurrence_cycles, REAL),
    PLAIN(Finding, entry_seconds, REAL),
    PLAIN(Finding, entry_bytes, REAL),
    PLAIN(Finding, imbalance, REAL),
    PLAIN(Finding, irregular, FLAG),
    PLAIN(Finding, instances, COUNT),
    PLAIN(Finding, trials, COUNT),
    LATE("is_checked_whole", Finding, is_checked_whole, FLAG),
    LATE("cutoff_depth", Finding, cutoff.depth, INT),
    LATE("cutoff_measure", Finding, cutoff.measure, TEXT),
    LATE("cutoff_least", Finding, cutoff.least, REAL),
    LATE("cutoff_grain", Finding, cutoff.grain, AMOUNT),
};
const FieldSet finding_fields = FIELD_SET("finding", Finding, finding);

static const Field dependence[] = {
    CHOICE(Dependence, kind, DEPENDENCE_PRIVATE),
    CHOICE(Dependence, storage, STORAGE_HEAP),
    CHOICE(Dependence, reduction, REDUCTION_XOR),
    PLAIN(Dependence, name, NAME),
    NAMED("source_file", Dependence, source.file, NAME, 0),
    NAMED("source_line", Dependence, source.line, INT, LARGEST_INT),
    NAMED("source_column", Dependence, source.column, INT, LARGEST_INT),
    NAMED("source_in_callee", Dependence, source.in_callee, FLAG, 0),
    NAMED("sink_file", Dependence, sink.file, NAME, 0),
    NAMED("sink_line", Dependence, sink.line, INT, LARGEST_INT),
    NAMED("sink_column", Dependence, sink.column, INT, LARGEST_INT),
    NAMED("sink_in_callee", Dependence, sink.in_callee, FLAG, 0),
    PLAIN(Dependence, distance, REAL),
    PLAIN(Dependence, bytes, COUNT),
    PLAIN(Dependence, is_array, FLAG),
    PLAIN(Dependence, needs_first_value, FLAG),
    LATE("iteration_share", Dependence, iteration_share, AMOUNT),
};
static const FieldSet dependence_fields = FIELD_SET("dependence", Dependence, dependence);

static const Field chain_link[] = {
    PLAIN(ChainLink, address, COUNT),
    PLAIN(ChainLink, text, NAME),
    PLAIN(ChainLink, line, INT),
    PLAIN(ChainLink, cycles, REAL),
};
static const FieldSet chain_link_fields = FIELD_SET("chain_link", ChainLink, chain_link);

static const Field task[] = {
    PLAIN(Task, callee, NAME),
    PLAIN(Task, line, INT),
    PLAIN(Task, share, REAL),
    LATE("call_column", Task, column, INT),
    LATE("overlaps", Task, overlaps, FLAG),
    LATE("waits", Task, waits, FLAG),
};
static const FieldSet task_fields = FIELD_SET("task", Task, task);

const FindingList finding_lists[FINDING_LIST_COUNT] = {
    {offsetof(Finding, dependences), &dependence_fields},
    {offsetof(Finding, chain), &chain_link_fields},
    {offsetof(Finding, tasks), &task_fields},
};

static bool records_are_alike(const FieldSet *fields, const char *first, const char *second)
{
    static const size_t sizes[] = {
        [FIELD_TEXT] = sizeof(char *), [FIELD_NAME] = sizeof(char *),
        [FIELD_REAL] = sizeof(double), [FIELD_AMOUNT] = sizeof(double),
        [FIELD_INT] = sizeof(int),     [FIELD_COUNT] = sizeof(uint64_t),
        [FIELD_FLAG] = sizeof(bool),
    };
    for (const Field *field = fields->fields; field < fields->fields + fields->count; field++)
        if (memcmp(first + field->offset, second + field->offset, sizes[field->type]) != 0)
            return false;
    return true;
}

static bool lists_are_alike(const FieldSet *fields, const GArray *first, const GArray *second)
{
    guint count = first ? first->len : 0;
    if (count != (second ? second->len : 0))
        return false;
    for (size_t at = 0; first && second && at < count * fields->size; at += fields->size)
        if (!records_are_alike(fields, first->data + at, second->data + at))
            return false;
    return true;
}

bool findings_are_stored_alike(const Finding *first, const Finding *second)
{
    for (const FindingList *list = finding_lists; list < finding_lists + FINDING_LIST_COUNT; list++)
        if (!lists_are_alike(list->element, G_STRUCT_MEMBER(GArray *, first, list->offset),
                             G_STRUCT_MEMBER(GArray *, second, list->offset)))
            return false;
    return records_are_alike(&finding_fields, (const char *)first, (const char *)second);
}
