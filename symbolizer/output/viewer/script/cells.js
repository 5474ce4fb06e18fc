/* The cells that the lists have in common. */

import { element } from './dom.js';
import { formatAmount, formatChange, formatExact, formatShare } from './format.js';

/** @import { Selection } from './selection.js' */

/**
 * An amount, its share, and a bar as long as the share.
 * @param {string} className
 * @param {Pick<Selection, 'unit' | 'share'>} whole
 * @param {number} weight
 */
export function weightCell(className, whole, weight) {
    const share = whole.share(weight);
    const cell = element(
        'span',
        `weight ${className} ${weight === 0 ? 'nothing' : ''}`,
        element('span', 'amount', formatAmount(weight, whole.unit)),
        element('span', 'share', formatShare(share)),
    );
    cell.title = formatExact(weight, whole.unit);
    cell.style.setProperty('--share', formatShare(share));
    return cell;
}

/**
 * In a comparison, a cell with the change in share; otherwise none.
 * @param {Selection} selection
 * @param {number} weight
 * @param {number} otherWeight
 */
export function changeCells(selection, weight, otherWeight) {
    if (!selection.profile.header.diff) {
        return [];
    }
    const change = selection.change(weight, otherWeight);
    const direction = Math.abs(change) < 5e-5 ? 'nothing' : change > 0 ? 'grown' : 'shrunk';
    return [element('span', `change ${direction}`, formatChange(change))];
}
