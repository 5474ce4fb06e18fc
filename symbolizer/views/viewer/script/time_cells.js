/* The steps in which the heatmap and the timeline show time, and the heatmap's scale of colour. */

/** @import { Model } from './model.js' */

/** These take a sample in each interval, so a shorter cell would be full or empty by chance. */
const CLOCK_EVENTS = ['cpu', 'cpu-time', 'wall', 'native'];
/** A cell may grow to this many times its least length, so as to hold whole intervals. */
const MOST_STRETCH = 3;
/** This part of the cells, at each end, may lie outside the scale. */
const OUTLIER_SHARE = 0.02;

/**
 * How many buckets make a cell that is no shorter than the event's interval.
 * @param {Model} model
 */
export function bucketsPerCell({ profile, filter }) {
    const { bucketNs, bucketCount, events } = profile.header;
    const { id, unit, interval, meanWeight } = events[filter.event];
    const intervalNs = unit === 'ns' && CLOCK_EVENTS.includes(id) ? interval || meanWeight : 0;
    if (intervalNs <= bucketNs) {
        return 1;
    }
    const least = Math.min(Math.ceil(intervalNs / bucketNs), bucketCount);
    for (let buckets = least; buckets <= least * MOST_STRETCH; buckets++) {
        if ((buckets * bucketNs) % intervalNs === 0) {
            return buckets;
        }
    }
    return least;
}

/**
 * The weights that get the first and the last colour. The scale spans the usual cells, so that a
 * steady load still shows its changes, and one spike does not wash out all the rest.
 * @param {number[]} weights
 */
export function heatScale(weights) {
    const sorted = Float64Array.from(weights.filter((weight) => weight > 0)).sort();
    const outliers = Math.floor(sorted.length * OUTLIER_SHARE);
    const [least, low, high, most] = [0, outliers, -1 - outliers, -1].map((i) => sorted.at(i) ?? 0);
    return low < high
        ? { low, high: Math.min(most, 2 * high - low), most }
        : { low: least, high: most, most };
}
