/* Marks for the matches that a flame graph is too coarse or too small to show. */

import { cssValue, snap } from './dom.js';

/** @import { Viewport } from './flame_painter.js' */
/** @import { CallNode } from './call_tree.js' */

const THINNEST_MATCH = 4;
const ARROW_SIZE = 6;

/**
 * A thin match is widened. One that is scrolled out of sight gets an arrow at that edge.
 * @param {CanvasRenderingContext2D} context
 * @param {CallNode[]} matches
 * @param {Viewport} viewport
 * @param {{width: number, height: number, rowHeight: number}} size
 * @param {(depth: number) => number} rowTop
 * @returns How many are to the left or the right of the zoom, and how many above or below.
 */
export function paintMatchMarks(context, matches, { start, span }, size, rowTop) {
    const { width, height, rowHeight } = size;
    const unseen = { beside: 0, scrolled: 0 };
    context.fillStyle = cssValue('match');
    context.strokeStyle = cssValue('page');
    for (const node of matches) {
        const left = Math.max(((node.start - start) / span) * width, 0);
        const right = Math.min(((node.start + node.total - start) / span) * width, width);
        const middle = Math.max(THINNEST_MATCH, Math.min((left + right) / 2, width)) - 1;
        const top = rowTop(node.depth);
        if (right - left < 1e-9) {
            unseen.beside++;
        } else if (top + rowHeight / 2 < 0 || top + rowHeight / 2 > height) {
            const [edge, inwards] = top < 0 ? [0, 1] : [height, -1];
            unseen.scrolled++;
            context.beginPath();
            context.moveTo(middle, edge);
            context.lineTo(middle - ARROW_SIZE, edge + inwards * 2 * ARROW_SIZE);
            context.lineTo(middle + ARROW_SIZE, edge + inwards * 2 * ARROW_SIZE);
            context.closePath();
            context.stroke();
            context.fill();
        } else if (right - left < THINNEST_MATCH) {
            context.fillRect(snap(middle - THINNEST_MATCH + 1), top, THINNEST_MATCH, rowHeight - 1);
        }
    }
    return unseen;
}
