/* Stalls over time, with a lane for each JVM's pauses and one for each thread that was held up. */

import { bindKeys, byId, clamp, cssValue, element, prepareCanvas, snap, swatch } from './dom.js';
import { formatAmount, formatCount, formatOffset } from './format.js';
import { bucketsPerCell } from './time_cells.js';
import { RangePicker } from './time_range.js';

/** @import { Model } from './model.js' */
/** @import { BucketRange } from './selection.js' */

/**
 * @typedef {object} Stalls
 * @property {number} count Of all, which may be more than the page has.
 * @property {string} pauseThread The name of the thread that stands for a whole JVM.
 * @property {[number, number, number, number, number][]} episodes The longest first, each with its
 *     start, its length, its thread, and the texts of its cause and its story.
 * @property {string[]} texts
 *
 * @typedef {{startNs: number, durationNs: number, cause: string, story: string}} Episode
 * @typedef {{label: string, isOfPauses: boolean, totalNs: number, episodes: Episode[]}} Lane
 */

const LANE_LABEL_WIDTH = 190;
const LANE_HEIGHT = 18;
const LANE_AXIS_HEIGHT = 20;
/** A higher canvas would be too large for some browsers. */
const MOST_LANES = 200;
const NARROWEST_EPISODE = 3;
const LEAST_TICK_DISTANCE = 80;
const OUTSIDE_RANGE_ALPHA = 0.35;

/** @param {string} cause */
function causeColour(cause) {
    return (/^[a-z-]+$/.test(cause) && cssValue(`stall-${cause}`)) || cssValue('stall-kernel');
}

/**
 * Those that the pickers leave: pauses first, and then by the time that each has lost.
 * @param {Model} model
 * @param {Stalls} stalls
 */
function makeLanes({ profile, filter }, { episodes, texts, pauseThread }) {
    const { names, threads } = profile;
    const pickedProcesses = new Set([...filter.threads].map((id) => threads.process[id]));
    const hasSeveralProcesses = new Set(episodes.map(([, , id]) => threads.process[id])).size > 1;
    /** @type {Map<number, Lane>} */
    const lanes = new Map();
    for (const [startNs, durationNs, thread, cause, story] of episodes) {
        const process = threads.process[thread];
        const name = names[threads.name[thread]].slice(1, -1);
        const isOfPauses = name === pauseThread;
        const isPicked = isOfPauses ? pickedProcesses.has(process) : filter.threads.has(thread);
        if (
            (filter.processes.size === 0 || filter.processes.has(process)) &&
            (filter.threads.size === 0 || isPicked)
        ) {
            const label = hasSeveralProcesses ? `${name} of ${names[process].slice(1, -1)}` : name;
            const lane = lanes.get(thread) ?? { label, isOfPauses, totalNs: 0, episodes: [] };
            lanes.set(thread, lane);
            lane.totalNs += durationNs;
            lane.episodes.push({ startNs, durationNs, cause: texts[cause], story: texts[story] });
        }
    }
    return [...lanes.values()].sort(
        (a, b) => Number(b.isOfPauses) - Number(a.isOfPauses) || b.totalNs - a.totalNs,
    );
}

export class StallLanes {
    /**
     * @param {Model} model
     * @param {Stalls} stalls
     */
    constructor(model, stalls) {
        this.model = model;
        this.stalls = stalls;
        this.canvas = /** @type {HTMLCanvasElement} */ (byId('lanes'));
        /** @type {Lane[]} */
        this.lanes = [];
        /** How many of the longest the keys have stepped over. */
        this.step = 0;
        this.picker = new RangePicker(model, this.canvas, {
            bucketsAt: (x, y) => {
                const episode = this.episodeAt(x, y);
                const buckets = bucketsPerCell(model);
                const cell = Math.floor(this.timeAt(x) / model.profile.header.bucketNs / buckets);
                return episode
                    ? this.bucketsOf(episode)
                    : { from: cell * buckets, to: (cell + 1) * buckets };
            },
            describe: (x, y) => this.describe(this.episodeAt(x, y)),
            steps: () => ({ across: bucketsPerCell(model), down: bucketsPerCell(model) }),
            render: () => this.render(),
        });
        bindKeys(this.canvas, { Enter: (event) => this.pickNext(event.shiftKey ? -1 : 1) });
    }

    render() {
        const all = makeLanes(this.model, this.stalls);
        this.lanes = all.slice(0, MOST_LANES);
        this.canvas.style.height = `${Math.max(this.lanes.length, 1) * LANE_HEIGHT}px`;
        const { context, height } = prepareCanvas(this.canvas);
        const { bucketNs } = this.model.profile.header;
        const { range } = this.picker;
        if (range) {
            const [left, right] = [range.from, range.to].map((end) => this.xOf(end * bucketNs));
            context.fillStyle = cssValue('accent-wash');
            context.fillRect(snap(left), 0, Math.max(right - left, NARROWEST_EPISODE), height);
        }
        const causes = new Set(all.flatMap((lane) => lane.episodes.map(({ cause }) => cause)));
        const colours = new Map([...causes].sort().map((cause) => [cause, causeColour(cause)]));
        this.lanes.forEach((lane, index) => this.paintLane(context, lane, index, colours));
        this.paintAxis();

        const { count, episodes } = this.stalls;
        byId('lanes-note').textContent = [
            all.length > 0 ? '' : 'What is picked has no stalls.',
            episodes.length < count &&
                `These are the longest ${formatCount(episodes.length)} of ${formatCount(count)}.`,
            all.length > MOST_LANES &&
                `Pick threads to see the other ${formatCount(all.length - MOST_LANES)}.`,
        ]
            .filter(Boolean)
            .join(' ');
        byId('causes').replaceChildren(
            ...[...colours].map(([cause, colour]) => element('span', '', swatch(colour), cause)),
        );
    }

    /**
     * @private
     * @param {CanvasRenderingContext2D} context
     * @param {Lane} lane
     * @param {number} index
     * @param {Map<string, string>} colours
     */
    paintLane(context, lane, index, colours) {
        const top = index * LANE_HEIGHT;
        const { range } = this.picker;
        context.fillStyle = cssValue('line');
        context.fillRect(LANE_LABEL_WIDTH, top + LANE_HEIGHT / 2, this.canvas.clientWidth, 1);
        context.save();
        context.beginPath();
        context.rect(0, top, LANE_LABEL_WIDTH - 8, LANE_HEIGHT);
        context.clip();
        context.fillStyle = cssValue(lane.isOfPauses ? 'text' : 'muted');
        context.fillText(lane.label, 6, top + LANE_HEIGHT / 2);
        context.restore();
        for (const episode of lane.episodes) {
            const { from, to } = this.bucketsOf(episode);
            const { left, width } = this.boxOf(episode);
            const isInside = !range || (to > range.from && from < range.to);
            context.globalAlpha = isInside ? 1 : OUTSIDE_RANGE_ALPHA;
            context.fillStyle = colours.get(episode.cause) ?? '';
            context.fillRect(snap(left), top + 2, snap(width), LANE_HEIGHT - 4);
        }
        context.globalAlpha = 1;
    }

    /** @private */
    paintAxis() {
        const { context, width } = prepareCanvas(
            /** @type {HTMLCanvasElement} */ (byId('lanes-axis')),
        );
        const leastNs = this.timeAt(LANE_LABEL_WIDTH + LEAST_TICK_DISTANCE);
        const power = 10 ** Math.floor(Math.log10(leastNs));
        const stepNs = Math.max(power * ([1, 2, 5].find((n) => n * power >= leastNs) ?? 10), 1e6);
        context.fillStyle = cssValue('muted');
        for (let ns = 0; this.xOf(ns) < width - LEAST_TICK_DISTANCE / 2; ns += stepNs) {
            context.fillRect(snap(this.xOf(ns)), 1, 1, LANE_AXIS_HEIGHT - 6);
            context.fillText(formatOffset(ns), this.xOf(ns) + 5, LANE_AXIS_HEIGHT / 2);
        }
    }

    /** @private */
    pixelsPerNs() {
        const { bucketCount, bucketNs } = this.model.profile.header;
        return Math.max(this.canvas.clientWidth - LANE_LABEL_WIDTH, 1) / (bucketCount * bucketNs);
    }

    /**
     * @private
     * @param {number} ns
     */
    xOf(ns) {
        return LANE_LABEL_WIDTH + Math.max(ns, 0) * this.pixelsPerNs();
    }

    /**
     * @private
     * @param {number} x
     */
    timeAt(x) {
        return (x - LANE_LABEL_WIDTH) / this.pixelsPerNs();
    }

    /**
     * @private
     * @param {Episode} episode
     */
    boxOf({ startNs, durationNs }) {
        const left = Math.min(this.xOf(startNs), this.canvas.clientWidth - NARROWEST_EPISODE);
        return { left, width: Math.max(this.xOf(startNs + durationNs) - left, NARROWEST_EPISODE) };
    }

    /**
     * Of several that share a pixel, the shortest, as that is painted last.
     * @private
     * @param {number} x
     * @param {number} y
     */
    episodeAt(x, y) {
        return this.lanes[Math.floor(y / LANE_HEIGHT)]?.episodes.findLast((episode) => {
            const { left, width } = this.boxOf(episode);
            return x >= left - 1 && x <= left + width + 1;
        });
    }

    /**
     * @private
     * @param {Episode} episode
     * @returns {BucketRange}
     */
    bucketsOf({ startNs, durationNs }) {
        const { bucketNs, bucketCount } = this.model.profile.header;
        const from = clamp(Math.floor(startNs / bucketNs), 0, bucketCount - 1);
        const end = Math.ceil((startNs + durationNs) / bucketNs);
        return { from, to: clamp(end, from + 1, bucketCount) };
    }

    /**
     * @private
     * @param {Episode | undefined} episode
     */
    describe(episode) {
        if (!episode) {
            return null;
        }
        const { cause, startNs, durationNs, story } = episode;
        const when = startNs < 0 ? 'from before the start' : `at ${formatOffset(startNs)}`;
        return [
            element('span', 'name', `${cause}: ${formatAmount(durationNs, 'ns')} ${when}`),
            element('div', 'story', story),
        ];
    }

    /**
     * Picks the time of the next longest.
     * @private
     * @param {1 | -1} direction
     */
    pickNext(direction) {
        const episodes = this.lanes.flatMap((lane) => lane.episodes);
        episodes.sort((a, b) => b.durationNs - a.durationNs);
        this.step = clamp(this.step + direction, 1, episodes.length);
        if (episodes.length > 0) {
            this.model.setFilter({ range: this.bucketsOf(episodes[this.step - 1]) });
        }
    }
}
