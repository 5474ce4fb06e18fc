/* Numbers and names as people read them. */

/** @import { Selection } from './selection.js' */

const GROUPED = new Intl.NumberFormat('en-US', { maximumFractionDigits: 3 });

/** @type {Record<'ns' | 'bytes', [number, string][]>} */
const SCALES = {
    ns: [
        [3600e9, 'h'],
        [60e9, 'min'],
        [1e9, 's'],
        [1e6, 'ms'],
        [1e3, 'µs'],
        [1, 'ns'],
    ],
    bytes: [
        [2 ** 40, 'TiB'],
        [2 ** 30, 'GiB'],
        [2 ** 20, 'MiB'],
        [2 ** 10, 'KiB'],
        [1, 'B'],
    ],
};

/** @param {number} count */
export function formatCount(count) {
    return GROUPED.format(count);
}

/**
 * Short, and rounded if it is a time or a size: `1,234`, `1.23 s`.
 * @param {number} amount
 * @param {Selection['unit']} unit
 */
export function formatAmount(amount, unit) {
    if (unit !== 'ns' && unit !== 'bytes') {
        return GROUPED.format(amount);
    }
    const [scale, suffix] = SCALES[unit].find(([size]) => amount >= size) ?? [1, ''];
    return `${Number((amount / scale).toPrecision(3))} ${suffix}`.trim();
}

/**
 * To the last digit: `1,234 samples`, `1,230,000,000 ns`.
 * @param {number} amount
 * @param {Selection['unit']} unit
 */
export function formatExact(amount, unit) {
    const word = unit === 'count' ? 'events' : unit;
    return `${GROUPED.format(amount)} ${amount === 1 && unit !== 'ns' ? word.slice(0, -1) : word}`;
}

/**
 * Both of the above, where they differ: `1.23 s (1,230,000,000 ns)`.
 * @param {number} amount
 * @param {Selection['unit']} unit
 */
export function formatFully(amount, unit) {
    const exact = formatExact(amount, unit);
    const isScaled = (unit === 'ns' || unit === 'bytes') && amount >= 1000;
    return isScaled ? `${formatAmount(amount, unit)} (${exact})` : exact;
}

/** @param {number} share */
export function formatShare(share) {
    return `${(share * 100).toFixed(2)}%`;
}

/** @param {{before: number, after: number}} shares */
export function formatShares({ before, after }) {
    return `${formatShare(before)} → ${formatShare(after)}`;
}

/**
 * A difference of two shares, in percentage points.
 * @param {number} change
 */
export function formatChange(change) {
    const points = Math.abs(change * 100).toFixed(2);
    return Number(points) === 0 ? '0.00 pp' : `${change > 0 ? '+' : '−'}${points} pp`;
}

/**
 * A time from the start of the profile: `1.25 s`, `2:05.5`, `1:02:05`.
 * @param {number} ns
 */
export function formatOffset(ns) {
    const ms = Math.round(ns / 1e6);
    if (ms < 60e3) {
        return `${ms / 1e3} s`;
    }
    const seconds = `${ms % 60e3 < 10e3 ? '0' : ''}${(ms % 60e3) / 1e3}`;
    const minutes = Math.floor(ms / 60e3);
    return minutes < 60
        ? `${minutes}:${seconds}`
        : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, '0')}:${seconds}`;
}

/**
 * Parts a name into its package, its class and the rest, which keeps its dot. The name of a class
 * has only the first and the last, and that of a C function only the last.
 * @param {string} name
 */
export function splitName(name) {
    const slashed = /^(?:[a-z_][\w$.-]*\/)+(?=[A-Za-z_$])/.exec(name);
    const prefix = (slashed ?? /^(?:[a-z_][\w$]*\.)+(?=[A-Z])/.exec(name))?.[0] ?? '';
    const rest = name.slice(prefix.length);
    const head = rest.split(/[(`]/, 1)[0];
    const dot = prefix || /^[A-Z]/.test(head) ? head.lastIndexOf('.') : 0;
    const end = rest.startsWith('[') ? 0 : Math.max(dot, head.lastIndexOf('::'), 0);
    return { prefix, owner: rest.slice(0, end), member: rest.slice(end) };
}

/**
 * A few letters and digits that stand for a name in a URL: its FNV-1a hash.
 * @param {string} name
 */
export function tokenOf(name) {
    let hash = 0x811c9dc5;
    for (let i = 0; i < name.length; i++) {
        hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
    }
    return (hash >>> 1).toString(36);
}
