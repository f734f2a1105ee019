// The flame graph, callers on top. Only frames wide enough to see are in the page.

const FRAME_HEIGHT = 22;
const NARROWEST_FRAME = 0.001; // of the graph's width
const NARROWEST_LABEL = 0.02;

class Flame {
    /**
     * @param {HTMLElement} box
     * @param {Region} root
     * @param {(region: Region) => void} onSelect
     */
    constructor(box, root, onSelect) {
        this.box = box;
        this.root = this.zoomed = this.selected = root;
        this.onSelect = onSelect;
        /** @type {?Set<Region>} */
        this.matches = null;
        /** @type {Map<Region, HTMLElement>} */
        this.frames = new Map();
        box.addEventListener("keydown", (event) => this.handleKey(event));
    }

    /** @param {Region} region @param {number} left @param {number} width */
    addFrame(region, left, width) {
        const label = (region.rank ? `#${region.rank} ` : "") + labelOf(region);
        const frame = element("div", `frame ${colourOf(region)}`);
        if (width >= NARROWEST_LABEL) frame.append(label);
        frame.id = `frame-${region.id}`;
        frame.title = frame.ariaLabel = `${label}, ${colourOf(region)}, ${percent(region.coverage)}`;
        frame.role = "treeitem";
        frame.ariaLevel = String(region.depth + 1);
        frame.classList.toggle("planned", Boolean(region.rank));
        frame.classList.toggle("faded", this.matches !== null && !this.matches.has(region));
        frame.style.left = `${100 * left}%`;
        frame.style.width = `${100 * width}%`;
        frame.style.top = `${region.depth * FRAME_HEIGHT}px`;
        frame.onclick = () => this.select(region);
        frame.ondblclick = () => this.zoom(region);
        this.frames.set(region, frame);
    }

    draw() {
        const {start, coverage} = this.zoomed;
        this.frames.clear();
        for (let region = /** @type {?Region} */ (this.zoomed); region; region = region.up)
            this.addFrame(region, 0, 1);
        const pending = [...this.zoomed.children];
        for (const region of pending) {
            const width = region.coverage / coverage;
            if (!(width >= NARROWEST_FRAME)) continue;
            this.addFrame(region, (region.start - start) / coverage, width);
            for (const child of region.children) pending.push(child);
        }
        const page = document.createDocumentFragment();
        let depth = 0;
        for (const [region, frame] of this.frames) {
            page.append(frame);
            depth = Math.max(depth, region.depth);
        }
        this.box.style.height = `${(depth + 1) * FRAME_HEIGHT}px`;
        this.box.replaceChildren(page);
        this.markSelected();
    }

    markSelected() {
        const frame = this.frames.get(this.selected);
        if (!frame) return;
        frame.ariaSelected = "true";
        this.box.setAttribute("aria-activedescendant", frame.id);
        const lowest = frame.offsetTop + FRAME_HEIGHT - this.box.clientHeight;
        this.box.scrollTop = Math.min(Math.max(this.box.scrollTop, lowest), frame.offsetTop);
    }

    /** @param {Region} region */
    zoom(region) {
        this.zoomed = region;
        this.draw();
    }

    /** Selects a region, zooming as far as it takes to show it. @param {Region} region */
    select(region) {
        this.frames.get(this.selected)?.removeAttribute("aria-selected");
        this.selected = region;
        if (this.frames.has(region)) {
            this.markSelected();
        } else {
            let view = region;
            while (view.up && region.coverage / view.up.coverage >= 10 * NARROWEST_FRAME)
                view = view.up;
            this.zoom(view);
        }
        this.onSelect(region);
    }

    /** @param {?Set<Region>} matches */
    highlight(matches) {
        this.matches = matches;
        this.draw();
    }

    /** @param {KeyboardEvent} event */
    handleKey(event) {
        const siblings = this.selected.up?.children ?? [];
        const index = siblings.indexOf(this.selected);
        /** @type {Record<string, ?Region>} */
        const moves = {
            ArrowUp: this.selected.up,
            ArrowDown: this.selected.children[0],
            ArrowLeft: siblings[index - 1],
            ArrowRight: siblings[index + 1],
            Home: this.root,
        };
        if (event.altKey || event.ctrlKey || event.metaKey) return;
        if (event.key === "Enter") this.zoom(this.selected);
        else if (event.key === "Escape") this.zoom(this.root);
        else if (event.key in moves) this.select(moves[event.key] ?? this.selected);
        else return;
        event.preventDefault();
    }
}
