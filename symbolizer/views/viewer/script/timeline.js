/* The strip above the views that shows weight over time. */

import { byId, cssValue, prepareCanvas, snap } from './dom.js';
import { bucketsPerCell } from './time_cells.js';
import { RangePicker, weighRange } from './time_range.js';

/** @import { Model } from './model.js' */

const NARROWEST_BAR = 5;

export class Timeline {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        this.canvas = /** @type {HTMLCanvasElement} */ (byId('timeline'));
        this.picker = new RangePicker(model, this.canvas, {
            bucketsAt: (x) => this.bucketsOfBar(Math.floor(x / this.bars().width)),
            steps: () => ({ across: this.bars().buckets, down: bucketsPerCell(model) }),
            render: () => this.render(),
        });
    }

    render() {
        const { context, height } = prepareCanvas(this.canvas);
        const { count, width, buckets } = this.bars();
        const { range } = this.picker;
        const bars = Array.from({ length: count }, (_, bar) => this.bucketsOfBar(bar));
        const weights = bars.map((bar) => weighRange(this.model, bar));
        const most = Math.max(...weights);
        const [inside, outside] = [range ? 'accent' : 'bar', 'block'].map(cssValue);
        bars.forEach(({ from, to }, bar) => {
            const barHeight = weights[bar] > 0 ? 2 + (weights[bar] / most) * (height - 2) : 1;
            const isInside = !range || (to > range.from && from < range.to);
            const left = snap(bar * width);
            context.fillStyle = isInside ? inside : outside;
            context.fillRect(
                left,
                height - barHeight,
                snap((bar + 1) * width) - left - 1,
                barHeight,
            );
        });
        if (range) {
            const [left, right] = [range.from, range.to].map((end) =>
                snap((end / buckets) * width),
            );
            context.strokeStyle = inside;
            context.strokeRect(left + 0.5, 0.5, right - left - 1, height - 1);
        }
    }

    /** @private */
    bars() {
        const { bucketCount } = this.model.profile.header;
        const cell = bucketsPerCell(this.model);
        const cells = Math.ceil((bucketCount * NARROWEST_BAR) / cell / this.canvas.clientWidth);
        const buckets = cells * cell;
        const count = Math.ceil(bucketCount / buckets);
        return { buckets, count, width: this.canvas.clientWidth / count };
    }

    /**
     * @private
     * @param {number} bar
     */
    bucketsOfBar(bar) {
        const { buckets } = this.bars();
        return { from: bar * buckets, to: (bar + 1) * buckets };
    }
}
