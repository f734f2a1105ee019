// The selected region: its facts, and its source with the time and verdict of each line.

const LINES_BEFORE = 60;
const MOST_LINES = 600;

/** @type {(step: Step) => HTMLElement[]} */
function describeEdit(step) {
    return [
        ...(step.pragma ? [element("p", "", element("code", "", step.pragma))] : []),
        ...(step.change ? [element("p", "", prose(step.change))] : []),
        ...(step.note ? [element("p", "muted", prose(step.note))] : []),
    ];
}

/** @type {(region: Region) => string} */
function describeEvidence(region) {
    const counts = [
        region.instances ? `${quantity(region.instances)} instances` : "",
        region.trials ? `${quantity(region.trials)} trials` : "",
    ];
    return [region.evidence, ...counts].filter(Boolean).join(", ");
}

/** @type {(report: Report, region: Region) => HTMLElement[]} */
function describeRegion(report, region) {
    const hasVerdict = !["function", "system"].includes(colourOf(region));
    /** @type {[string, Node|string|false|0|null|undefined][]} */
    const facts = [
        ["function", region.kind === "loop" && region.function],
        ["file", region.file],
        ["time", `${percent(region.coverage)}, ${percent(region.self_coverage)} in itself`],
        ["samples", region.samples && quantity(region.samples)],
        ["verdict", hasVerdict && badge(region.verdict)],
        ["evidence", describeEvidence(region)],
        ["reason", hasVerdict && prose(region.reason ?? "")],
        ["trip count", region.trip_count && quantity(region.trip_count)],
        ["self-parallelism", region.self_parallelism && quantity(region.self_parallelism)],
        ["critical path", region.critical_cycles && `${quantity(region.critical_cycles)} cycles`],
        ["threads", region.already_parallel && "it already runs inside parallel work"],
    ];
    const list = element("dl", "");
    for (const [name, value] of facts)
        if (value) list.append(element("dt", "", name), element("dd", "", value));
    const parts = [element("h3", "", labelOf(region)), list];
    if (region.dependences?.length) {
        const items = region.dependences.map((dependence) => element("li", "", prose(dependence.text)));
        parts.push(element("h3", "", "Dependences"), element("ul", "", ...items));
    }
    if (region.rank)
        parts.push(element("h3", "", `Step ${region.rank}`), ...describeEdit(report.plan[region.rank - 1]));
    return parts;
}

/** The hottest loop that starts on each line. @type {(report: Report, file: string) => Map<?number, Region>} */
function loopsByLine(report, file) {
    const loops = new Map();
    for (const region of report.regions)
        if (region.kind === "loop" && region.file === file &&
            region.coverage >= (loops.get(region.line)?.coverage ?? 0))
            loops.set(region.line, region);
    return loops;
}

/** @type {(report: Report, region: Region, source: Source, first: number) => HTMLElement[]} */
function annotate(report, region, source, first) {
    /** @type {Map<number, number>} */
    const shares = new Map();
    for (const [line, share] of source.shares) shares.set(line, share + (shares.get(line) ?? 0));
    const loops = loopsByLine(report, source.path).set(region.kind === "loop" ? region.line : null, region);
    const blocking = new Set((region.dependences ?? [])
        .filter((dependence) => dependence.blocks)
        .flatMap((dependence) => [dependence.source, dependence.sink])
        .filter((position) => position.file === source.path)
        .map((position) => position.line));
    return source.lines.slice(first - 1, first - 1 + MOST_LINES).map((text, index) => {
        const number = first + index;
        const [share, loop] = [shares.get(number), loops.get(number)];
        const row = element("div", "line", element("span", "gutter", loop ? badge(loop.verdict) : ""),
            element("span", "share", share ? percent(share) : ""),
            element("span", "line-number", String(number)), element("span", "", text));
        row.classList.toggle("inside", number >= (region.line ?? 0) && number <= (region.end_line ?? 0));
        row.classList.toggle("blocking", blocking.has(number));
        return row;
    });
}

/** @type {(report: Report, region: Region) => void} */
function showDetail(report, region) {
    byId("facts").replaceChildren(...describeRegion(report, region));
    const box = byId("source");
    const source = report.sources.find((candidate) => candidate.path === region.file);
    if (!source || !region.line) {
        box.replaceChildren(element("p", "muted", "The profile holds no source for this region."));
        return;
    }
    const first = Math.max(region.line - LINES_BEFORE, 1);
    const rows = annotate(report, region, source, first);
    box.replaceChildren(...rows);
    if (source.is_stale)
        byId("facts").append(element("p", "muted", "This source is not the text that was built."));
    box.scrollTop = rows[Math.max(region.line - first - 3, 0)]?.offsetTop ?? 0;
}
