/* Time as a grid of cells: it runs down each column, and on through the columns from left to right.
 * Work that recurs shows as a pattern. */

import { byId, clamp, cssValue, prepareCanvas, snap } from './dom.js';
import { formatAmount, formatOffset } from './format.js';
import { RangePicker } from './time_range.js';

/** @import { Model } from './model.js' */

const AXIS_WIDTH = 58;
const AXIS_HEIGHT = 20;
const ROUND_SECONDS = [
    0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 21600, 86400,
];
const MOST_ROWS = 60;
const NARROWEST_TICK = 70;
const OUTSIDE_ALPHA = 0.45;

export class Heatmap {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        this.canvas = /** @type {HTMLCanvasElement} */ (byId('heatmap'));
        this.picker = new RangePicker(model, this.canvas, {
            bucketsAt: (x, y) => {
                const { rows, cellWidth, cellHeight } = this.grid();
                const row = clamp(Math.floor(y / cellHeight), 0, rows - 1);
                const from = Math.floor((x - AXIS_WIDTH) / cellWidth) * rows + row;
                return { from, to: from + 1 };
            },
            steps: () => ({ across: this.grid().rows, down: 1 }),
            render: () => this.render(),
        });
    }

    render() {
        const { context, width, height } = prepareCanvas(this.canvas);
        const { rows, cellWidth, cellHeight } = this.grid();
        const { timeline, unit } = this.model.selection;
        const { range } = this.picker;
        const colours = cssValue('heat').split(/\s+/);
        const [empty, grey] = ['heat-empty', 'muted'].map(cssValue);
        const most = timeline.reduce((a, b) => Math.max(a, b), 0);
        const gap = Math.min(cellWidth, cellHeight) >= 4 ? 1 : 0;
        timeline.forEach((weight, bucket) => {
            const column = Math.floor(bucket / rows);
            const left = snap(AXIS_WIDTH + column * cellWidth);
            const right = snap(AXIS_WIDTH + (column + 1) * cellWidth);
            const top = snap((bucket % rows) * cellHeight);
            const bottom = snap(((bucket % rows) + 1) * cellHeight);
            const isInside = !range || (bucket >= range.from && bucket < range.to);

            // The root keeps one spike from washing out all the rest.
            const heat = Math.sqrt(weight / most);
            const colour = isInside ? colours[Math.ceil(heat * colours.length) - 1] : grey;
            context.globalAlpha = isInside || weight === 0 ? 1 : heat * OUTSIDE_ALPHA;
            context.fillStyle = weight > 0 ? colour : empty;
            context.fillRect(left, top, right - left - gap, bottom - top - gap);
        });
        context.globalAlpha = 1;
        this.paintAxes(context, width, height);
        const cellTime = formatAmount(this.model.profile.header.bucketNs, 'ns');
        byId('heat-ramp').style.background = `linear-gradient(to right, ${colours.join()})`;
        byId('heat-most').textContent = `${formatAmount(most, unit)} per ${cellTime}`;
    }

    /**
     * Of the grids whose columns last a round time, the one whose cells are nearest to squares.
     * @private
     */
    grid() {
        const { bucketCount, bucketNs } = this.model.profile.header;
        const roundRows = ROUND_SECONDS.map(
            (seconds) => Math.round(seconds * 1e9) / bucketNs,
        ).filter((rows) => Number.isInteger(rows) && rows <= MOST_ROWS);
        const grids = (roundRows.length > 0 ? roundRows : [MOST_ROWS]).map((rows) => ({
            rows,
            cellWidth: (this.canvas.clientWidth - AXIS_WIDTH) / Math.ceil(bucketCount / rows),
            cellHeight: (this.canvas.clientHeight - AXIS_HEIGHT) / rows,
        }));
        /** @param {typeof grids[0]} grid */
        const stretch = (grid) => Math.abs(Math.log(grid.cellWidth / grid.cellHeight));
        return grids.reduce((a, b) => (stretch(b) < stretch(a) ? b : a));
    }

    /**
     * @private
     * @param {CanvasRenderingContext2D} context
     * @param {number} width
     * @param {number} height
     */
    paintAxes(context, width, height) {
        const { rows, cellWidth, cellHeight } = this.grid();
        const { bucketNs } = this.model.profile.header;
        const columns =
            [1, 2, 5, 10, 20, 30, 60, 120].find((n) => n * cellWidth >= NARROWEST_TICK) ?? 300;
        context.fillStyle = cssValue('muted');
        context.textAlign = 'left';
        for (
            let column = 0;
            AXIS_WIDTH + column * cellWidth < width - NARROWEST_TICK / 2;
            column += columns
        ) {
            const x = snap(AXIS_WIDTH + column * cellWidth);
            context.fillRect(x, height - AXIS_HEIGHT + 1, 1, AXIS_HEIGHT - 6);
            context.fillText(
                formatOffset(column * rows * bucketNs),
                x + 5,
                height - AXIS_HEIGHT / 2,
            );
        }
        context.textAlign = 'right';
        for (let row = 0; row < rows; row += Math.ceil(rows / 5)) {
            const y = row * cellHeight + Math.max(cellHeight / 2, 6);
            context.fillText(`+${formatAmount(row * bucketNs, 'ns')}`, AXIS_WIDTH - 7, y);
        }
    }
}
