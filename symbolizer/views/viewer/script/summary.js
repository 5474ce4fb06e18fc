/* What the page says about the profile as a whole: its title, runs, totals and legend. */

import { byId, element, swatch } from './dom.js';
import { formatAmount, formatFully } from './format.js';

/** @import { Model } from './model.js' */
/** @import { Header, Profile, Run } from './profile.js' */

/** @param {Run} run */
function describeTime({ startMs, durationNs }) {
    const start = new Date(startMs).toISOString().slice(0, 19).replace('T', ' ');
    return startMs > 0 ? `${formatAmount(durationNs, 'ns')} from ${start} UTC` : '';
}

/** @param {Header} header */
export function renderHeading({ runs, diff }) {
    byId('title').textContent = document.title;
    byId('subtitle').textContent = diff ? '' : describeTime(runs[0]);
    byId('runs').hidden = !diff;
    /** @type {(side: string, run: Run) => HTMLElement} */
    const describeRun = (side, run) =>
        element(
            'span',
            '',
            element('strong', '', side),
            element('span', 'name', [run.name, describeTime(run)].filter(Boolean).join(', ')),
        );
    if (diff) {
        byId('run-names').replaceChildren(
            describeRun('Before', runs[1]),
            describeRun('After', runs[0]),
        );
    }
}

/**
 * By event: the styles that its legend has to explain.
 * @param {Profile} profile
 */
export function findStyles({ header, stacks, series }) {
    const bitsByStack = new Int32Array(stacks.count);
    for (let stack = 1; stack < stacks.count; stack++) {
        bitsByStack[stack] = bitsByStack[stacks.parent[stack]] | (1 << stacks.style[stack]);
    }
    const bitsByEvent = new Int32Array(header.events.length);
    series.stack.forEach((stack, id) => (bitsByEvent[series.event[id]] |= bitsByStack[stack]));
    return [...bitsByEvent].map((bits) =>
        [...header.styles.keys()].filter((style) => bits & (1 << style)),
    );
}

/**
 * @param {Model} model
 * @param {number[]} styles
 */
export function renderFooter(model, styles) {
    const { header } = model.profile;
    const { total, otherTotal, unit } = model.selection;
    const { view } = model.options;
    if (header.diff && view !== 'tree' && view !== 'table') {
        const ramp = element('span', 'ramp');
        ramp.style.background = `linear-gradient(to right, ${header.changeColours[model.theme].join()})`;
        byId('legend').replaceChildren(element('span', '', 'Smaller share', ramp, 'Larger share'));
    } else {
        byId('legend').replaceChildren(
            ...styles.map((style) =>
                element('span', '', swatch(model.styleColour(style)), header.styles[style].label),
            ),
        );
    }
    const { before, after } = model.selection.sides(total, otherTotal);
    byId('selected').textContent = header.diff
        ? `${formatFully(before, unit)} before, ${formatFully(after, unit)} after`
        : formatFully(total, unit);
    byId('empty').hidden = total > 0;
}
