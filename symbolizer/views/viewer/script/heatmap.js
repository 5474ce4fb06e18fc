/* Time as a grid of cells: it runs down each column, and on through the columns from left to right.
 * Work that recurs shows as a pattern. */

import { byId, clamp, cssValue, prepareCanvas, snap } from './dom.js';
import { formatAmount, formatOffset } from './format.js';
import { bucketsPerCell, heatScale } from './time_cells.js';
import { RangePicker, weighRange } from './time_range.js';

/** @import { Model } from './model.js' */
/** @import { BucketRange } from './selection.js' */

const AXIS_WIDTH = 66;
const AXIS_HEIGHT = 20;
const ROUND_SECONDS = [
    0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 21600, 86400,
];
const MOST_ROWS = 60;
const NARROWEST_TICK = 70;
const OUTSIDE_ALPHA = 0.4;

export class Heatmap {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        this.canvas = /** @type {HTMLCanvasElement} */ (byId('heatmap'));
        this.picker = new RangePicker(model, this.canvas, {
            bucketsAt: (x, y) => {
                const { rows, buckets, cellWidth, cellHeight } = this.grid();
                const row = clamp(Math.floor(y / cellHeight), 0, rows - 1);
                const cell = Math.max(Math.floor((x - AXIS_WIDTH) / cellWidth), 0) * rows + row;
                return { from: cell * buckets, to: (cell + 1) * buckets };
            },
            steps: () => {
                const { rows, buckets } = this.grid();
                return { across: rows * buckets, down: buckets };
            },
            render: () => this.render(),
        });
    }

    render() {
        const { model } = this;
        const { context, width, height } = prepareCanvas(this.canvas);
        const { rows, buckets, count, cellNs, cellWidth, cellHeight } = this.grid();
        const { range } = this.picker;
        const colours = cssValue('heat').split(/\s+/);
        const empty = cssValue('heat-empty');
        const weights = Array.from({ length: count }, (_, cell) =>
            weighRange(model, { from: cell * buckets, to: (cell + 1) * buckets }),
        );
        const { low, high, most } = heatScale(weights);
        const gap = Math.min(cellWidth, cellHeight) >= 4 ? 1 : 0;
        weights.forEach((weight, cell) => {
            const column = Math.floor(cell / rows);
            const left = snap(AXIS_WIDTH + column * cellWidth);
            const right = snap(AXIS_WIDTH + (column + 1) * cellWidth);
            const top = snap((cell % rows) * cellHeight);
            const bottom = snap(((cell % rows) + 1) * cellHeight);
            const isInside =
                !range || ((cell + 1) * buckets > range.from && cell * buckets < range.to);
            const heat = low < high ? clamp((weight - low) / (high - low), 0, 1) : 0.5;
            context.globalAlpha = isInside ? 1 : OUTSIDE_ALPHA;
            context.fillStyle =
                weight > 0 ? colours[Math.round(heat * (colours.length - 1))] : empty;
            context.fillRect(left, top, right - left - gap, bottom - top - gap);
        });
        context.globalAlpha = 1;
        if (range) {
            this.paintOutline(context, range);
        }
        this.paintAxes(context, width, height);
        const { unit } = model.selection;
        const noun = unit === 'samples' ? ' samples' : '';
        byId('heat-ramp').style.background = `linear-gradient(to right, ${colours.join()})`;
        byId('heat-ramp').hidden = low === high;
        byId('heat-least').textContent = low < high ? formatAmount(low, unit) : '';
        byId('heat-most').textContent =
            `${formatAmount(high, unit)}${high < most ? ' or more' : ''}${noun}` +
            ` per ${formatAmount(cellNs, 'ns')}`;
    }

    /**
     * A range is the foot of one column, whole columns, and the head of another.
     * @private
     * @param {CanvasRenderingContext2D} context
     * @param {BucketRange} range
     */
    paintOutline(context, range) {
        const { rows, buckets, cellWidth, cellHeight } = this.grid();
        const [first, end] = [Math.floor(range.from / buckets), Math.ceil(range.to / buckets)];
        /** @type {(column: number, row: number) => [number, number]} */
        const corner = (column, row) => [
            clamp(snap(AXIS_WIDTH + column * cellWidth), 0, this.canvas.clientWidth - 1),
            Math.max(snap(row * cellHeight), 1),
        ];
        /** @type {(column: number, row: number) => boolean} */
        const holds = (column, row) =>
            row >= 0 && row < rows && column * rows + row >= first && column * rows + row < end;
        context.beginPath();
        for (let cell = first; cell < end; cell++) {
            const [column, row] = [Math.floor(cell / rows), cell % rows];
            for (const side of [0, 1]) {
                if (!holds(column + 2 * side - 1, row)) {
                    context.moveTo(...corner(column + side, row));
                    context.lineTo(...corner(column + side, row + 1));
                }
                if (!holds(column, row + 2 * side - 1)) {
                    context.moveTo(...corner(column, row + side));
                    context.lineTo(...corner(column + 1, row + side));
                }
            }
        }
        context.lineWidth = 2;
        context.lineCap = 'square';
        context.strokeStyle = cssValue('accent');
        context.stroke();
    }

    /**
     * Of the grids whose columns last a round time, the one whose cells are nearest to squares.
     * @private
     */
    grid() {
        const { bucketCount, bucketNs } = this.model.profile.header;
        const buckets = bucketsPerCell(this.model);
        const count = Math.ceil(bucketCount / buckets);
        const cellNs = buckets * bucketNs;
        const roundRows = ROUND_SECONDS.map((seconds) => Math.round(seconds * 1e9) / cellNs).filter(
            (rows) => Number.isInteger(rows) && rows <= MOST_ROWS,
        );
        const grids = (roundRows.length > 0 ? roundRows : [5, 10, 20, MOST_ROWS]).map((rows) => ({
            rows,
            buckets,
            count,
            cellNs,
            cellWidth: (this.canvas.clientWidth - AXIS_WIDTH) / Math.ceil(count / rows),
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
        const { rows, cellNs, cellWidth, cellHeight } = this.grid();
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
            context.fillText(formatOffset(column * rows * cellNs), x + 5, height - AXIS_HEIGHT / 2);
        }
        context.textAlign = 'right';
        for (let row = 0; row < rows; row += Math.ceil(rows / 5)) {
            const y = row * cellHeight + Math.max(cellHeight / 2, 6);
            context.fillText(`+${formatAmount(row * cellNs, 'ns')}`, AXIS_WIDTH - 7, y);
        }
    }
}
