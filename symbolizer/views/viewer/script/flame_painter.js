/* Lays out and paints the part of a flame graph that is in sight. */

import { cssValue, prepareCanvas, snap } from './dom.js';
import { formatShares, splitName } from './format.js';
import { paintMatchMarks } from './match_marks.js';

/** @import { CallNode } from './call_tree.js' */
/** @import { Model } from './model.js' */

export const FRAME_HEIGHT = 18;
/** Narrower frames are not entered. Neighbours among them are painted as one grey block. */
const NARROWEST_FRAME = 0.5;
const NARROWEST_LABEL = 26;
const NARROWEST_WITH_SHARES = 260;
const LABEL_PADDING = 4;
const FADED_ALPHA = 0.3;

/**
 * @typedef {object} Viewport
 * @property {number} start The weight at the left edge.
 * @property {number} span The weight across the canvas.
 * @property {number} scroll How far the root is beyond its edge, in pixels.
 *
 * @typedef {{node: CallNode | null, depth: number, left: number, right: number}} Box
 */

export class FlamePainter {
    /**
     * @param {Model} model
     * @param {HTMLCanvasElement} canvas
     */
    constructor(model, canvas) {
        this.model = model;
        this.canvas = canvas;
        /** @type {Box[]} What was last painted. */
        this.boxes = [];
        /** @type {Map<string, number>} */
        this.characterWidths = new Map();
    }

    get rootIsAtTop() {
        return this.model.options.reverse !== this.model.options.flipped;
    }

    /**
     * The boxes that are wide enough to see, as far as `lastDepth`.
     * @param {Viewport} viewport
     * @param {number} lastDepth
     */
    layOut({ start, span }, lastDepth) {
        const { tree, profile } = this.model;
        const width = this.canvas.clientWidth;
        const scale = width / span;
        const leastWeight = (span * profile.header.minWidthPercent) / 100;
        /** @type {Box[]} */
        const boxes = span > 0 ? [{ node: tree.root, depth: 0, left: 0, right: width }] : [];
        for (let i = 0; i < boxes.length; i++) {
            const parent = boxes[i].node;
            if (!parent || parent.isLeaf || parent.depth >= lastDepth) {
                continue;
            }
            /** @type {Box | null} */
            let block = null;
            for (const node of tree.children(parent)) {
                const left = Math.max((node.start - start) * scale, 0);
                const right = Math.min((node.start + node.total - start) * scale, width);
                if (right - left < 1e-6 || node.total < leastWeight) {
                    continue;
                }
                if (right - left >= NARROWEST_FRAME) {
                    block = null;
                    boxes.push({ node, depth: node.depth, left, right });
                } else if (block) {
                    block.right = right;
                } else {
                    block = { node: null, depth: node.depth, left, right };
                    boxes.push(block);
                }
            }
        }
        return boxes;
    }

    /**
     * Where a row's top is on the canvas.
     * @param {number} depth
     * @param {number} scroll
     * @param {number} height The canvas's.
     */
    rowTop(depth, scroll, height) {
        const distance = depth * FRAME_HEIGHT - scroll;
        return snap(this.rootIsAtTop ? distance : height - distance - FRAME_HEIGHT);
    }

    /**
     * @param {Viewport} viewport
     * @param {CallNode} zoomed Its ancestors are faded.
     * @returns How many matches are out of sight.
     */
    paint(viewport, zoomed) {
        const { context, width: fullWidth, height } = prepareCanvas(this.canvas);
        const { model } = this;
        const [block, match, text, matchText] = ['block', 'match', 'frame-text', 'match-text'].map(
            cssValue,
        );
        const firstDepth = Math.floor(viewport.scroll / FRAME_HEIGHT);
        const lastDepth = Math.floor((viewport.scroll + height) / FRAME_HEIGHT);
        this.boxes = this.layOut(viewport, lastDepth).filter((box) => box.depth >= firstDepth);
        for (const { node, depth, left, right } of this.boxes) {
            const isMatch = Boolean(node && model.search?.names[node.name]);
            const isFaded = !isMatch && (model.search !== null || depth < zoomed.depth);
            const top = this.rowTop(depth, viewport.scroll, height);
            const width = snap(right) - snap(left);
            context.globalAlpha = isFaded ? FADED_ALPHA : 1;
            context.fillStyle = isMatch ? match : node ? model.nodeColour(node) : block;
            if (node && width >= NARROWEST_LABEL) {
                context.beginPath();
                context.roundRect(snap(left), top, width - 1, FRAME_HEIGHT - 1, 2.5);
                context.fill();
                context.globalAlpha = isFaded ? 2 * FADED_ALPHA : 1;
                context.fillStyle = isMatch ? matchText : text;
                const taken = this.paintShares(context, node, snap(right), top, width);
                this.paintLabel(context, model.tree.label(node), snap(left), top, width - taken);
            } else {
                context.fillRect(snap(left), top, width > 3 ? width - 1 : width, FRAME_HEIGHT - 1);
            }
        }
        context.globalAlpha = 1;
        const size = { width: fullWidth, height, rowHeight: FRAME_HEIGHT };
        return paintMatchMarks(context, model.search?.stops ?? [], viewport, size, (depth) =>
            this.rowTop(depth, viewport.scroll, height),
        );
    }

    /**
     * In a comparison, a frame with room to spare ends in its shares. Returns the room they took.
     * @private
     * @param {CanvasRenderingContext2D} context
     * @param {CallNode} node
     * @param {number} right
     * @param {number} top
     * @param {number} width
     */
    paintShares(context, node, right, top, width) {
        const { selection, profile } = this.model;
        if (!profile.header.diff || !node.parent || width < NARROWEST_WITH_SHARES) {
            return 0;
        }
        const text = formatShares(selection.shares(node.total, node.other));
        const taken = context.measureText(text).width + 2 * LABEL_PADDING;
        context.fillText(text, right - taken + LABEL_PADDING, top + FRAME_HEIGHT / 2);
        return taken;
    }

    /**
     * A name that does not fit loses its package first, then its class, and then its end.
     * @private
     * @param {CanvasRenderingContext2D} context
     * @param {string} name
     * @param {number} left
     * @param {number} top
     * @param {number} width
     */
    paintLabel(context, name, left, top, width) {
        const room = width - 2 * LABEL_PADDING;
        const y = top + FRAME_HEIGHT / 2;
        const { prefix, owner, member } = splitName(name);
        let x = left + LABEL_PADDING;
        if (prefix && this.shorten(context, name, room) === name) {
            const alpha = context.globalAlpha;
            context.globalAlpha = alpha * 0.62;
            context.fillText(prefix, x, y);
            context.globalAlpha = alpha;
            x += context.measureText(prefix).width;
        }
        const start = this.shorten(context, owner, room - context.measureText(member).width);
        const bare = owner ? member.replace(/^[.:]+/, '') : member;
        const joined = start === owner ? owner + member : start + bare;
        context.fillText(start ? joined : this.shorten(context, bare, room), x, y, room);
    }

    /**
     * @private
     * @param {CanvasRenderingContext2D} context
     * @param {string} text
     * @param {number} room
     */
    shorten(context, text, room) {
        const roomBeforeEllipsis = room - this.characterWidth(context, '…');
        let used = 0;
        let kept = 0;
        for (const character of text) {
            used += this.characterWidth(context, character);
            if (used > room) {
                return kept > 1 ? `${text.slice(0, kept)}…` : '';
            }
            kept += used <= roomBeforeEllipsis ? character.length : 0;
        }
        return text;
    }

    /**
     * @private
     * @param {CanvasRenderingContext2D} context
     * @param {string} character
     */
    characterWidth(context, character) {
        let width = this.characterWidths.get(character);
        if (width === undefined) {
            width = context.measureText(character).width;
            this.characterWidths.set(character, width);
        }
        return width;
    }
}
