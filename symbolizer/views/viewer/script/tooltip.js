/* The one tooltip, and what it says of a node. */

import { byId, clamp, element, swatch } from './dom.js';
import { formatChange, formatFully, formatShare } from './format.js';
import { isCutOff, nameLabel } from './name_label.js';

/** @import { CallNode } from './call_tree.js' */
/** @import { Model } from './model.js' */

const TOOLTIP_DISTANCE = 14;

/**
 * @param {number} x
 * @param {number} y
 * @param {HTMLElement[]} content
 */
export function showTooltip(x, y, content) {
    const tooltip = byId('tooltip');
    tooltip.replaceChildren(...content);
    tooltip.hidden = false;
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const fitsBelow = y + height + 2 * TOOLTIP_DISTANCE < innerHeight;
    const left = clamp(x + TOOLTIP_DISTANCE, 0, innerWidth - width - TOOLTIP_DISTANCE);
    const top = fitsBelow ? y + TOOLTIP_DISTANCE : Math.max(0, y - height - TOOLTIP_DISTANCE);
    tooltip.style.translate = `${Math.round(left)}px ${Math.round(top)}px`;
}

export function hideTooltip() {
    byId('tooltip').hidden = true;
}

export function showWholeNamesOnHover() {
    document.addEventListener('mouseover', (event) => {
        const label = event.target instanceof Element && event.target.closest('.name');
        if (label && isCutOff(label)) {
            showTooltip(event.clientX, event.clientY, [nameLabel(label.textContent ?? '')]);
        } else if (!(event.target instanceof Element && event.target.closest('#flame-surface'))) {
            hideTooltip();
        }
    });
}

/**
 * @param {(Node | string)[]} label
 * @param {string} amount
 * @param {string} share
 */
function tooltipLine(label, amount, share) {
    return element(
        'div',
        'line',
        element('span', 'label', ...label),
        element('span', 'amount', amount),
        element('span', 'share', share),
    );
}

/**
 * @param {Model} model
 * @param {CallNode} node
 */
export function describeNode(model, node) {
    const { selection, profile } = model;
    /** @type {(label: string, weight: number) => HTMLElement} */
    const weightLine = (label, weight) =>
        tooltipLine(
            [label],
            formatFully(weight, selection.unit),
            formatShare(selection.share(weight)),
        );
    const weights = element('div', 'weights');
    if (profile.header.diff) {
        const { before, after } = selection.shares(node.total, node.other);
        const amounts = selection.sides(node.total, node.other);
        weights.append(
            tooltipLine(
                ['Before'],
                formatFully(amounts.before, selection.unit),
                formatShare(before),
            ),
            tooltipLine(['After'], formatFully(amounts.after, selection.unit), formatShare(after)),
            tooltipLine(['Change'], '', formatChange(after - before)),
        );
    } else {
        weights.append(weightLine('Total', node.total));
    }
    if (!model.options.reverse) {
        const side = selection.filter.showBase ? 'Self before' : 'Self after';
        weights.append(weightLine(profile.header.diff ? side : 'Self', node.self));
    }
    const styles = (node.mix ? [...node.mix.entries()] : [[node.style, node.total]])
        .filter(([, weight]) => weight > 0)
        .sort((a, b) => b[1] - a[1])
        .map(([style, weight]) =>
            tooltipLine(
                [swatch(model.styleColour(style)), profile.header.styles[style].label],
                '',
                node.mix ? formatShare(weight / node.total) : '',
            ),
        );
    const content = [nameLabel(model.tree.label(node)), weights];
    return node.parent ? [...content, element('div', 'mix', ...styles)] : content;
}
