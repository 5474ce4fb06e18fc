/* What the page says about the profile as a whole: its title, totals, legend and quality. */

import { byId, element, swatch } from './dom.js';
import { formatAmount, formatFully } from './format.js';

/** @import { Model } from './model.js' */
/** @import { Header, Profile } from './profile.js' */

/** @param {Header} header */
export function renderHeading({ startMs, durationNs, facts }) {
    byId('title').textContent = document.title;
    if (startMs > 0) {
        const start = new Date(startMs).toISOString().slice(0, 19).replace('T', ' ');
        byId('subtitle').textContent = `${formatAmount(durationNs, 'ns')} from ${start} UTC`;
    }
    const count = facts.filter((fact) => fact.isWarning).length;
    byId('quality').textContent = count > 0 ? `${count} warning${count > 1 ? 's' : ''}` : 'Quality';
    byId('quality').classList.toggle('warning', count > 0);
    facts.forEach(({ heading, name, value, isWarning }, index) => {
        if (heading !== facts[index - 1]?.heading) {
            byId('facts').append(element('h3', '', heading), element('dl', ''));
        }
        const className = isWarning ? 'warning' : '';
        byId('facts').lastElementChild?.append(
            element('dt', className, name),
            element('dd', className, value),
        );
    });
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
    const { view, theme } = model.options;
    if (header.diff && (view === 'flame' || view === 'heatmap')) {
        const ramp = element('span', 'ramp');
        ramp.style.background = `linear-gradient(to right, ${header.changeColours[theme].join()})`;
        byId('legend').replaceChildren(element('span', '', 'Smaller share', ramp, 'Larger share'));
    } else {
        byId('legend').replaceChildren(
            ...styles.map((style) =>
                element('span', '', swatch(model.styleColour(style)), header.styles[style].label),
            ),
        );
    }
    const [before, after] = model.filter.showBase ? [total, otherTotal] : [otherTotal, total];
    byId('selected').textContent = header.diff
        ? `${formatFully(before, unit)} before, ${formatFully(after, unit)} after`
        : formatFully(total, unit);
    byId('empty').hidden = total > 0;
}
