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
 * A weight's cell. In a comparison it has the shares before and after, and their change follows.
 * @param {string} className
 * @param {Selection} selection
 * @param {number} weight
 * @param {number} otherWeight
 */
export function measureCells(className, selection, weight, otherWeight) {
    if (!selection.profile.header.diff) {
        return [weightCell(className, selection, weight)];
    }
    const { before, after } = selection.shares(weight, otherWeight);
    const cell = element(
        'span',
        `weight ${className} ${before + after === 0 ? 'nothing' : ''}`,
        element('span', 'share before', formatShare(before)),
        element('span', 'before', '→'),
        element('span', 'share', formatShare(after)),
    );
    cell.title = Object.entries(selection.sides(weight, otherWeight))
        .map(([side, amount]) => `${formatExact(amount, selection.unit)} ${side}`)
        .join(', ');
    const change = after - before;
    const direction = Math.abs(change) < 5e-5 ? 'nothing' : change > 0 ? 'grown' : 'shrunk';
    return [cell, element('span', `change ${direction}`, formatChange(change))];
}
