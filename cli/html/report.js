// Fills the page and ties its views together.

/** A title that starts with "#" heads a column of numbers. @type {(titles: string[], rows: HTMLElement[]) => HTMLElement} */
function table(titles, rows) {
    const heads = titles.map((title) =>
        element("th", title.startsWith("#") ? "number" : "", title.replace("#", "")));
    return element("table", "", element("thead", "", element("tr", "", ...heads)), element("tbody", "", ...rows));
}

/** @type {(...content: (Node|string)[]) => HTMLElement} */
const cell = (...content) => element("td", "", ...content);
/** @type {(text: string) => HTMLElement} */
const numberCell = (text) => element("td", "number", text);

class Page {
    /** @param {Report} report */
    constructor(report) {
        this.report = report;
        this.regions = buildTree(report);
        this.flame = new Flame(byId("flame"), this.region(0), (region) => showDetail(report, region));
        /** @type {Region[]} */
        this.found = [];
    }

    /** @param {number} id */
    region(id) {
        return /** @type {Region} */ (this.regions.get(id) ?? this.regions.get(0));
    }

    /** @param {Region} region */
    link(region) {
        const button = element("button", "link", placeOf(region));
        button.onclick = () => {
            this.flame.select(region);
            byId("flame").focus();
            byId("detail").scrollIntoView({block: "nearest"});
        };
        return button;
    }

    /** @param {Step} step @param {number} index */
    stepRows(step, index) {
        const region = this.region(step.region);
        const edit = cell(...describeEdit(step));
        edit.setAttribute("colspan", "6");
        return [
            element("tr", "", numberCell(String(index + 1)),
                cell(this.link(region), element("span", "muted", ` ${region.function ?? ""}`)),
                cell(badge(step.verdict)), cell(step.evidence ?? "-"),
                numberCell(quantity(region.self_parallelism)), numberCell(percent(step.coverage)),
                numberCell(`${step.speedup.toFixed(2)}x`)),
            element("tr", "continued", cell(), edit),
        ];
    }

    showPlan() {
        const {plan, personality, cores, speedup, why_empty, unplanned, blocker} = this.report;
        const name = personality === "cilk" ? "Cilk" : "OpenMP";
        const box = byId("plan");
        byId("plan-title").textContent = `${name} plan for ${cores} cores: ${speedup.toFixed(2)}x`;
        box.append(why_empty ? element("p", "", prose(why_empty)) : table(
            ["#rank", "region", "kind", "evidence", "#self-par.", "#coverage", "#speedup"],
            plan.flatMap((step, index) => this.stepRows(step, index))));
        if (unplanned.length) {
            const rows = unplanned.map(({region, coverage, why}) => element("tr", "",
                numberCell(percent(coverage)), cell(this.link(this.region(region))),
                cell(badge(colourOf(this.region(region)))), cell(prose(why))));
            box.append(element("h3", "", "Not planned"), table(["#time", "region", "kind", "why"], rows));
        }
        if (blocker) {
            const others = blocker.others ? ` and ${blocker.others} more in that loop` : "";
            box.append(element("h3", "", "Best blocker to remove"), element("p", "", "In ",
                this.link(this.region(blocker.region)), prose(`, ${blocker.dependence.text}. `),
                `Without it${others}, the plan would reach ${blocker.speedup.toFixed(2)}x.`));
        }
    }

    showCurve() {
        const {curve, plan} = this.report;
        const rows = curve.map((point) => element("tr", "",
            numberCell(String(point.cores)), numberCell(`${point.speedup.toFixed(1)}x`),
            numberCell(`${point.speedup_low.toFixed(1)}-${point.speedup_high.toFixed(1)}`),
            cell(point.limited_by)));
        byId("curve").append(drawCurve(curve), table(["#cores", "#speedup", "#range", "limited by"], rows));
        byId("curve-section").hidden = plan.length === 0;
    }

    showFacts() {
        const {run, notes} = this.report;
        document.title = byId("title").textContent = `kremperf: ${baseName(run.executable ?? "report")}`;
        byId("run").textContent = `${run.seconds.toFixed(2)} s, ${quantity(run.samples)} samples of ${run.event ?? "an unnamed event"}`;
        byId("legend").append(
            ...["doall", "reduction", "doacross", "serial", "tasks", "unknown", "function", "system"].map(badge));
        byId("notes").append(...notes.map((note) => element("li", "", prose(note))));
        byId("notes-section").hidden = notes.length === 0;
    }

    /** @param {string} text */
    search(text) {
        const wanted = text.trim().toLowerCase();
        this.found = this.report.regions
            .filter((region) => wanted && `${region.function} ${placeOf(region)}`.toLowerCase().includes(wanted))
            .sort((a, b) => b.coverage - a.coverage);
        byId("matches").textContent = wanted ? `${quantity(this.found.length)} found` : "";
        this.flame.highlight(wanted ? new Set(this.found) : null);
    }

    selectNextMatch() {
        const next = this.found[(this.found.indexOf(this.flame.selected) + 1) % this.found.length];
        if (next) this.flame.select(next);
    }

    bindControls() {
        const search = /** @type {HTMLInputElement} */ (byId("search"));
        search.oninput = () => this.search(search.value);
        search.onkeydown = (event) => {
            if (event.key === "Enter") this.selectNextMatch();
        };
        document.onkeydown = (event) => {
            if (event.key !== "/" || event.target === search) return;
            event.preventDefault();
            search.focus();
        };
        byId("reset").onclick = () => this.flame.zoom(this.region(0));
        byId("theme").onclick = () => {
            const {dataset} = document.documentElement;
            const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
            dataset.theme = isDark ? "light" : "dark";
        };
    }

    show() {
        this.showFacts();
        this.showPlan();
        this.showCurve();
        this.bindControls();
        this.flame.draw();
        this.flame.select(this.region((this.report.plan[0] ?? this.report.unplanned[0])?.region ?? 0));
    }
}

/** @type {(id: string) => any} */
const embedded = (id) => JSON.parse(byId(id).textContent ?? "");

new Page({...embedded("data"), sources: embedded("sources")}).show();
