// The report's data, and the helpers that its views share. Text enters the page only as text nodes.
"use strict";

/**
 * @typedef {{file: ?string, line: ?number}} Position
 * @typedef {{blocks: boolean, text: string, source: Position, sink: Position}} Dependence
 * @typedef {{region: number, contexts: number[], speedup: number, coverage: number,
 *     verdict: string, evidence: ?string, pragma: ?string, change: ?string, note: ?string}} Step
 * @typedef {{cores: number, speedup: number, speedup_low: number, speedup_high: number,
 *     limited_by: string}} Forecast
 * @typedef {{path: string, is_stale: boolean, lines: string[], shares: [number, number][]}} Source
 * @typedef {{id: number, parent: ?number, kind: string, function: ?string, file: ?string,
 *     line: ?number, end_line: ?number, address: number, coverage: number, self_coverage: number,
 *     samples: number, trip_count: ?number, self_parallelism: ?number, verdict: string,
 *     evidence: ?string, reason: ?string, already_parallel: boolean, instances?: number,
 *     trials?: number, critical_cycles?: ?number, dependences?: Dependence[], up: ?Region,
 *     children: Region[], depth: number, start: number, rank?: number}} Region
 * @typedef {{personality: string, cores: number, speedup: number, why_empty: ?string,
 *     run: {executable: ?string, event: ?string, samples: number, seconds: number},
 *     regions: Region[], plan: Step[], curve: Forecast[], notes: string[], sources: Source[],
 *     unplanned: {region: number, coverage: number, why: string}[],
 *     blocker: ?{region: number, dependence: Dependence, others: number, speedup: number}}} Report
 */

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(tag: string, className: string, ...children: (Node|string)[]) => HTMLElement} */
function element(tag, className, ...children) {
    const node = document.createElement(tag);
    if (className) node.className = className;
    node.append(...children);
    return node;
}

/** A sentence, with the parts in backticks set as code. @type {(text: string) => HTMLElement} */
const prose = (text) => element("span", "",
    ...text.split("`").map((part, index) => (index % 2 ? element("code", "", part) : part)));

/** @type {(share: number) => string} */
const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** @type {(count: ?number) => string} */
const quantity = (count) =>
    count === null ? "-" : count.toLocaleString("en", {maximumFractionDigits: count < 10 ? 1 : 0});

/** @type {(path: string) => string} */
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

/** @type {(verdict: string) => HTMLElement} */
const badge = (verdict) => element("span", `badge ${verdict}`, verdict);

/** @type {(region: Region) => string} */
function placeOf(region) {
    if (region.file && region.line) return `${baseName(region.file)}:${region.line}`;
    const name = region.function ?? "?";
    return region.kind === "loop" ? `${name.split("+0x")[0]}@0x${region.address.toString(16)}` : name;
}

/** @type {(region: Region) => string} */
const labelOf = (region) =>
    region.kind === "loop" ? `loop ${placeOf(region)}` : region.function ?? "?";

/** The verdict, or the kind where a verdict would say nothing. @type {(region: Region) => string} */
function colourOf(region) {
    if (region.kind === "kernel" || region.kind === "waiting") return "system";
    return region.kind === "loop" || region.verdict !== "unknown" ? region.verdict : "function";
}

/**
 * Links the regions under one root, and gives each its place in the flame graph.
 * @type {(report: Report) => Map<number, Region>}
 */
function buildTree(report) {
    const root = /** @type {Region} */ ({
        id: 0, kind: "program", function: "whole run", verdict: "unknown", coverage: 1,
        self_coverage: 0, samples: report.run.samples, trip_count: null, self_parallelism: null,
        up: null, depth: 0, start: 0, children: /** @type {Region[]} */ ([]),
    });
    const regions = new Map([[0, root]]);
    for (const region of report.regions) {
        const up = regions.get(region.parent ?? 0) ?? root;
        up.children.push(Object.assign(region, {up, depth: up.depth + 1, children: []}));
        regions.set(region.id, region);
    }
    for (const region of regions.values()) {
        let start = region.start;
        for (const child of region.children.sort((a, b) => b.coverage - a.coverage)) {
            child.start = start;
            start += child.coverage;
        }
    }
    report.plan.forEach((step, index) => {
        for (const id of step.contexts) Object.assign(regions.get(id) ?? {}, {rank: index + 1});
    });
    return regions;
}
