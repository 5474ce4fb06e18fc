/* How far one event's samples can be trusted. */

import { formatCount, formatExact, formatShare } from './format.js';

/** @import { Fact, Profile } from './profile.js' */

/** Incomplete or truncated stacks are worth a warning above this share of the samples. */
const WARNING_SHARE = 0.01;
/** With more than this share lost or without its callers, the graph misleads. */
const POOR_SHARE = 0.25;
const FEW_SAMPLES = 100;

/** The samples of one event, on one side of a comparison. */
export class SampleCounts {
    constructor() {
        this.all = 0;
        this.lost = 0;
        this.truncated = 0;
        this.incomplete = 0;
        /** @type {Map<string, number>} Of the incomplete ones. */
        this.causes = new Map();
        /** With a method that is marked as approximate. */
        this.marked = 0;
        /** By how many points a share of one half may be off by chance, 19 times in 20. */
        this.marginPoints = 0;
    }

    /**
     * @param {string} root The name of the stack's outermost frame.
     * @param {number} count
     */
    add(root, count) {
        const cause = root === '[no stack]' ? 'no stack' : /^\[incomplete: (.*)\]$/.exec(root)?.[1];
        this.all += count;
        this.lost += root === '[lost]' ? count : 0;
        this.truncated += root === '[truncated]' ? count : 0;
        if (cause) {
            this.incomplete += count;
            this.causes.set(cause, (this.causes.get(cause) ?? 0) + count);
        }
    }

    /** @param {'lost' | 'incomplete' | 'truncated'} kind */
    isWarning(kind) {
        return this[kind] > (kind === 'lost' ? 0 : this.all * WARNING_SHARE);
    }
}

/**
 * By event: the counts of the profile, and then of the base.
 * @param {Profile} profile
 */
export function countSamples({ header, names, stacks, series, cells }) {
    const roots = new Int32Array(stacks.count);
    const isMarked = new Uint8Array(stacks.count);
    const marks = names.map((name) => Number(name.endsWith(' (approximate)')));
    for (let stack = 1; stack < stacks.count; stack++) {
        const parent = stacks.parent[stack];
        roots[stack] = parent > 0 ? roots[parent] : stacks.name[stack];
        isMarked[stack] = isMarked[parent] | marks[stacks.name[stack]];
    }
    const counts = header.events.map(() => [new SampleCounts(), new SampleCounts()]);
    let cell = 0;
    series.stack.forEach((stack, id) => {
        let count = 0;
        for (; cell < series.cellsEnd[id]; cell++) {
            count += cells.samples[cell];
        }
        const side = counts[series.event[id]][series.isBase[id]];
        side.add(names[roots[stack]], count);
        side.marked += isMarked[stack] * count;
    });
    // The summary allows for unequal weights and for idle threads, but the base has none.
    counts.forEach(([own, base], event) => {
        own.marginPoints = Number(header.summaries[event].trust.margin_points.toPrecision(2));
        base.marginPoints = Number(Math.min(98 / Math.sqrt(base.all), 50).toPrecision(2));
    });
    return counts;
}

/**
 * A sentence for each thing that is wrong with some samples.
 * @param {SampleCounts} counts
 * @param {boolean} isSampled False if every occurrence was recorded, so that chance has no part.
 */
export function listSampleWarnings(counts, isSampled) {
    const { all, lost, incomplete, truncated, marginPoints } = counts;
    /** @param {number} count */
    const part = (count) =>
        `${formatCount(count)} of ${formatExact(all, 'samples')} (${formatShare(count / all)})`;
    return [
        all === 0 && 'There are no samples.',
        isSampled &&
            all > 0 &&
            all < FEW_SAMPLES &&
            `With only ${formatExact(all, 'samples')}, a share can be off by ${marginPoints} ` +
                'points. Record for longer.',
        counts.isWarning('lost') && `${part(lost)} were lost, so other shares are too low.`,
        counts.isWarning('incomplete') &&
            `${part(incomplete)} have an incomplete stack, so their callers look too small.`,
        counts.isWarning('truncated') &&
            `${part(truncated)} have a truncated stack, so their outer callers look too small.`,
    ].filter((sentence) => sentence !== false);
}

/**
 * A sentence for a fact that is a warning, or null if it does not bear on the event.
 * @param {Fact} fact
 * @param {SampleCounts} counts Of the event, on the fact's side.
 * @param {boolean} showsLosses Whether any event on that side has samples marked as lost.
 */
export function warnOfFact({ topic, name, value }, counts, showsLosses) {
    switch (topic) {
        case 'counters':
            return name === 'Lost' && !showsLosses
                ? `The recording lost samples that this page does not show: ${value}.`
                : null;
        case 'inlining':
            return counts.marked > 0
                ? 'The shares of the methods marked “(approximate)” are estimates.'
                : null;
        case 'jvms':
            return `${name} was profiled with less than was asked.`;
        default:
            return value;
    }
}

/** @param {SampleCounts} counts */
export function isPoor({ all, lost, incomplete, truncated }) {
    return all === 0 || lost + incomplete + truncated > all * POOR_SHARE;
}
