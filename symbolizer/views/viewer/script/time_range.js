/* Picking a range of time on a canvas, with the pointer or the keys. */

import { bindKeys, clamp, element } from './dom.js';
import { formatFully, formatOffset } from './format.js';
import { hideTooltip, showTooltip } from './tooltip.js';

/** @import { Model } from './model.js' */
/** @import { BucketRange } from './selection.js' */

/**
 * @param {Model} model
 * @param {BucketRange} range
 */
export function describeRange(model, { from, to }) {
    const { bucketNs } = model.profile.header;
    return `${formatOffset(from * bucketNs)} – ${formatOffset(to * bucketNs)}`;
}

/**
 * @param {Model} model
 * @param {BucketRange} range
 */
export function weighRange(model, { from, to }) {
    return model.selection.timeline.subarray(from, to).reduce((sum, weight) => sum + weight, 0);
}

export class RangePicker {
    /**
     * @param {Model} model
     * @param {HTMLCanvasElement} canvas
     * @param {object} chart
     * @param {(x: number, y: number) => BucketRange} chart.bucketsAt
     * @param {() => {across: number, down: number}} chart.steps How many buckets the arrows move by.
     * @param {() => void} chart.render
     * @param {(x: number, y: number) => HTMLElement[] | null} [chart.describe] A tooltip of its own.
     */
    constructor(model, canvas, chart) {
        this.model = model;
        this.canvas = canvas;
        this.chart = chart;
        /** @type {{anchor: BucketRange, range: BucketRange} | null} */
        this.drag = null;
        new ResizeObserver(() => canvas.clientWidth > 0 && chart.render()).observe(canvas);
        canvas.addEventListener('pointerdown', (event) => this.press(event));
        canvas.addEventListener('pointermove', (event) => this.move(event));
        canvas.addEventListener('lostpointercapture', () => this.release());
        canvas.addEventListener('pointerleave', hideTooltip);
        canvas.addEventListener('dblclick', () => model.setFilter({ range: null }));
        bindKeys(canvas, {
            ArrowLeft: (event) => this.nudge(-chart.steps().across, event.shiftKey),
            ArrowRight: (event) => this.nudge(chart.steps().across, event.shiftKey),
            ArrowUp: (event) => this.nudge(-chart.steps().down, event.shiftKey),
            ArrowDown: (event) => this.nudge(chart.steps().down, event.shiftKey),
        });
    }

    /** The range to paint: the one being dragged, or the one in force. */
    get range() {
        return this.drag?.range ?? this.model.filter.range;
    }

    /**
     * @private
     * @param {PointerEvent} event
     */
    bucketsUnder(event) {
        const { bucketCount } = this.model.profile.header;
        const { from, to } = this.chart.bucketsAt(event.offsetX, event.offsetY);
        return { from: clamp(from, 0, bucketCount - 1), to: clamp(to, 1, bucketCount) };
    }

    /**
     * @private
     * @param {PointerEvent} event
     */
    press(event) {
        if (event.button === 0) {
            const here = this.bucketsUnder(event);
            this.drag = { anchor: (event.shiftKey && this.range) || here, range: here };
            this.canvas.setPointerCapture(event.pointerId);
            this.move(event);
        }
    }

    /**
     * @private
     * @param {PointerEvent} event
     */
    move(event) {
        let range = this.bucketsUnder(event);
        if (this.drag) {
            const { anchor } = this.drag;
            range = { from: Math.min(anchor.from, range.from), to: Math.max(anchor.to, range.to) };
            this.drag.range = range;
            this.chart.render();
        }
        const weight = formatFully(weighRange(this.model, range), this.model.selection.unit);
        const content = this.chart.describe?.(event.offsetX, event.offsetY) ?? [
            element('span', 'name', describeRange(this.model, range)),
            element('div', 'amount', weight),
        ];
        showTooltip(event.clientX, event.clientY, content);
    }

    /** @private */
    release() {
        const { range } = this;
        this.drag = null;
        this.model.setFilter({ range });
    }

    /**
     * Moves the range, or only its end.
     * @private
     * @param {number} buckets
     * @param {boolean} endOnly
     */
    nudge(buckets, endOnly) {
        const { bucketCount } = this.model.profile.header;
        const { range } = this;
        if (!range) {
            this.model.setFilter({
                range: { from: 0, to: clamp(Math.abs(buckets), 1, bucketCount) },
            });
            return;
        }
        const shift = clamp(
            buckets,
            endOnly ? range.from - range.to + 1 : -range.from,
            bucketCount - range.to,
        );
        this.model.isNudged = true;
        this.model.setFilter({
            range: { from: range.from + (endOnly ? 0 : shift), to: range.to + shift },
        });
    }
}
