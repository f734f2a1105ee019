// The predicted speedup against cores, on logarithmic axes.

const CURVE_BOX = {width: 380, height: 220, left: 36, right: 14, top: 10, bottom: 34};

/** @type {(tag: string, attributes: Record<string, string|number>, ...children: (Node|string)[]) => Element} */
function shape(tag, attributes, ...children) {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
    node.append(...children);
    return node;
}

/** @type {(curve: Forecast[]) => Element} */
function drawCurve(curve) {
    const {width, height, left, right, top, bottom} = CURVE_BOX;
    const mostCores = curve[curve.length - 1].cores;
    const doublings = Math.ceil(Math.log2(Math.max(2, ...curve.map((point) => point.speedup_high))));
    /** @type {(cores: number) => number} */
    const x = (cores) => left + (Math.log2(cores) / Math.log2(mostCores)) * (width - left - right);
    /** @type {(speedup: number) => number} */
    const y = (speedup) =>
        height - bottom - (Math.log2(Math.max(speedup, 1)) / doublings) * (height - top - bottom);
    /** @type {(pick: (point: Forecast) => number) => string[]} */
    const trace = (pick) => [`${x(1)},${y(1)}`, ...curve.map((p) => `${x(p.cores)},${y(pick(p))}`)];

    const chart = shape("svg", {
        viewBox: `0 0 ${width} ${height}`,
        role: "img",
        "aria-label": "Predicted speedup against cores; the table below has the figures",
    });
    for (let speedup = 1; speedup <= 2 ** doublings; speedup *= 2)
        chart.append(
            shape("line", {class: "grid", x1: left, x2: width - right, y1: y(speedup), y2: y(speedup)}),
            shape("text", {x: left - 6, y: y(speedup) + 4, "text-anchor": "end"}, `${speedup}x`));
    for (let cores = 1; cores <= mostCores; cores *= 2)
        chart.append(shape("text", {x: x(cores), y: height - 20, "text-anchor": "middle"}, `${cores}`));
    const ideal = Math.min(2 ** doublings, mostCores);
    const band = [...trace((p) => p.speedup_high), ...trace((p) => p.speedup_low).reverse()];
    chart.append(
        shape("text", {x: width / 2, y: height - 4, "text-anchor": "middle"}, "cores"),
        shape("line", {class: "ideal", x1: x(1), y1: y(1), x2: x(ideal), y2: y(ideal)}),
        shape("polygon", {class: "band", points: band.join(" ")}),
        shape("polyline", {class: "forecast", points: trace((p) => p.speedup).join(" ")}),
        ...curve.map((p) => shape("circle", {class: "point", cx: x(p.cores), cy: y(p.speedup), r: 3})));
    return chart;
}
