/* The part of the profile that the user has picked, and what it weighs. */

/** @import { Measure, Profile } from './profile.js' */

/**
 * @typedef {{from: number, to: number}} BucketRange `to` is the first bucket left out.
 *
 * @typedef {object} Filter An empty set lets everything through.
 * @property {number} event
 * @property {Measure} measure
 * @property {Set<number>} processes By name.
 * @property {Set<number>} threads
 * @property {Set<number>} states
 * @property {Set<number>[]} tags By name, for each key of the header.
 * @property {BucketRange | null} range Never narrows the base of a comparison.
 * @property {boolean} showBase Whether the base, rather than the profile, gives the widths.
 */

/**
 * @param {Set<number>} set
 * @param {number} value
 */
function admits(set, value) {
    return set.size === 0 || set.has(value);
}

export class Selection {
    /**
     * @param {Profile} profile
     * @param {Filter} filter
     */
    constructor(profile, filter) {
        const seriesCount = profile.series.stack.length;
        this.profile = profile;
        this.filter = filter;
        /** @type {import('./profile.js').Unit | 'samples'} */
        this.unit =
            filter.measure === 'total' ? profile.header.events[filter.event].unit : 'samples';
        /** By series: its weight on the side that is shown, and on the other side of a comparison. */
        this.weights = new Float64Array(seriesCount);
        this.otherWeights = new Float64Array(seriesCount);
        this.total = 0;
        this.otherTotal = 0;
        /** By time bucket, whatever the range. */
        this.timeline = new Float64Array(profile.header.bucketCount);
        /** @type {Set<number>} The processes that have samples here, by name. */
        this.processes = new Set();

        const { series, threads } = profile;
        const members = new Int32Array(seriesCount);
        let count = 0;
        for (let id = 0; id < seriesCount; id++) {
            const process = threads.process[series.thread[id]];
            const passes =
                series.event[id] === filter.event &&
                admits(filter.processes, process) &&
                admits(filter.threads, series.thread[id]) &&
                admits(filter.states, series.state[id]) &&
                filter.tags.every((values, key) => admits(values, series.tags[key][id]));
            if (passes) {
                this.processes.add(process);
                if (this.weigh(id) > 0) {
                    members[count++] = id;
                }
            }
        }
        /** The series that weigh anything, ordered by stack. */
        this.members = members.subarray(0, count);
    }

    /**
     * @private
     * @param {number} id
     */
    weigh(id) {
        const { series, cells } = this.profile;
        const amounts = cells[this.filter.measure];
        const isBase = series.isBase[id] === 1;
        const range = isBase ? null : this.filter.range;
        let weight = 0;
        for (let cell = id > 0 ? series.cellsEnd[id - 1] : 0; cell < series.cellsEnd[id]; cell++) {
            const bucket = cells.bucket[cell];
            if (!isBase && bucket < this.timeline.length) {
                this.timeline[bucket] += amounts[cell];
            }
            if (!range || (bucket >= range.from && bucket < range.to)) {
                weight += amounts[cell];
            }
        }
        if (isBase === this.filter.showBase) {
            this.weights[id] = weight;
            this.total += weight;
        } else {
            this.otherWeights[id] = weight;
            this.otherTotal += weight;
        }
        return weight;
    }

    /** @param {number} weight */
    share(weight) {
        return this.total > 0 ? weight / this.total : 0;
    }

    /**
     * In a comparison: something's share of the base, and its share of the profile.
     * @param {number} weight
     * @param {number} otherWeight
     */
    shares(weight, otherWeight) {
        const other = this.otherTotal > 0 ? otherWeight / this.otherTotal : 0;
        return this.sides(this.share(weight), other);
    }

    /**
     * In a comparison: which of two figures is the base's, and which the profile's.
     * @param {number} shown
     * @param {number} other
     */
    sides(shown, other) {
        return this.filter.showBase
            ? { before: shown, after: other }
            : { before: other, after: shown };
    }

    /**
     * How much something's share grew from the base to the profile.
     * @param {number} weight
     * @param {number} otherWeight
     */
    change(weight, otherWeight) {
        const { before, after } = this.shares(weight, otherWeight);
        return after - before;
    }
}

/**
 * The weight of one event, split by some property of its series.
 * @param {Profile} profile
 * @param {Filter} filter
 * @param {(series: number) => number} keyOf
 */
export function weighBy(profile, filter, keyOf) {
    const selection = new Selection(profile, filter);
    /** @type {Map<number, number>} */
    const weights = new Map();
    for (const id of selection.members) {
        weights.set(keyOf(id), (weights.get(keyOf(id)) ?? 0) + selection.weights[id]);
    }
    return weights;
}
