/* The flame graph's zooming, scrolling, pointer and keys.
 *
 * The canvas is only as large as the view. A transparent element on top of it does the scrolling,
 * so the depth of the stacks has no bearing on the cost of a picture. */

import { bindKeys, byId, clamp } from './dom.js';
import { FRAME_HEIGHT, FlamePainter } from './flame_painter.js';
import { describeNode, hideTooltip, showTooltip } from './tooltip.js';

/** @import { CallNode } from './call_tree.js' */
/** @import { Viewport } from './flame_painter.js' */
/** @import { Model } from './model.js' */

const ZOOM_MS = 220;
/** How many of a zoomed frame's ancestors stay in sight, at least. */
const ANCESTORS_SHOWN = 3;

export class FlameView {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        this.surface = byId('flame-surface');
        this.canvas = /** @type {HTMLCanvasElement} */ (byId('flame-canvas'));
        this.painter = new FlamePainter(model, this.canvas);
        this.tree = model.tree;
        this.zoomed = model.tree.root;
        /** @type {CallNode | null} The frame under the pointer, or the one that the keys led to. */
        this.current = null;
        /** @type {Viewport} */
        this.viewport = { start: 0, span: 0, scroll: 0 };
        /** The pending frame of a zoom, or 0. */
        this.animation = 0;
        /** Of the graph as it is zoomed, in sight or not. */
        this.rowCount = 0;
        this.listen();
    }

    render() {
        const { tree } = this.model;
        if (tree !== this.tree) {
            const isSameWayRound = tree.shape.reverse === this.tree.shape.reverse;
            this.zoomed = isSameWayRound ? tree.follow(this.zoomed) : tree.root;
            this.tree = tree;
            this.viewport.scroll = this.scrollFor(this.zoomed);
            this.point(null);
        }
        this.surface.classList.toggle('upward', !this.painter.rootIsAtTop);
        this.viewport = { ...this.viewport, start: this.zoomed.start, span: this.zoomed.total };
        this.settle();
    }

    focus() {
        this.surface.focus();
    }

    /** @param {1 | -1} direction */
    stepToMatch(direction) {
        const node = this.model.search?.step(direction);
        if (node) {
            this.zoomTo(node);
        }
    }

    /** The name to copy. */
    currentName() {
        return this.tree.label(this.current ?? this.zoomed);
    }

    /** @private */
    listen() {
        const { surface } = this;
        new ResizeObserver(() => this.canvas.clientWidth > 0 && this.render()).observe(this.canvas);
        surface.addEventListener('scroll', () => {
            if (
                !this.animation &&
                Math.abs(Math.abs(surface.scrollTop) - this.viewport.scroll) >= 1
            ) {
                this.viewport.scroll = Math.abs(surface.scrollTop);
                this.point(null);
                this.paint();
            }
        });
        surface.addEventListener('mousemove', (event) => this.point(this.nodeAt(event), event));
        surface.addEventListener('mouseleave', () => this.point(null));
        surface.addEventListener('click', (event) => {
            const node = this.nodeAt(event);
            if (node) {
                this.zoomTo(node, false);
            }
        });
        bindKeys(surface, {
            ArrowUp: () => this.moveAlong(!this.painter.rootIsAtTop),
            ArrowDown: () => this.moveAlong(this.painter.rootIsAtTop),
            ArrowLeft: () => this.moveAcross(-1),
            ArrowRight: () => this.moveAcross(1),
            Enter: () => this.zoomTo(this.current ?? this.zoomed),
            Backspace: () => this.zoomTo(this.zoomed.parent ?? this.zoomed),
            Escape: () => this.zoomed !== this.tree.root && this.zoomTo(this.tree.root, false),
        });
        byId('reset-zoom').addEventListener('click', () => {
            this.zoomTo(this.tree.root, false);
            this.focus();
        });
    }

    /**
     * @private
     * @param {MouseEvent} event
     */
    nodeAt(event) {
        const bounds = this.canvas.getBoundingClientRect();
        const x = event.clientX - bounds.left;
        const y = this.painter.rootIsAtTop
            ? event.clientY - bounds.top
            : bounds.bottom - event.clientY;
        const depth = Math.floor((y + this.viewport.scroll) / FRAME_HEIGHT);
        const box = this.painter.boxes.find((b) => b.depth === depth && b.left <= x && x < b.right);
        return box?.node ?? null;
    }

    /**
     * Outlines a frame and shows its tooltip, at the pointer if that is what found it.
     * @private
     * @param {CallNode | null} node
     * @param {MouseEvent} [pointer]
     */
    point(node, pointer) {
        const outline = byId('flame-outline');
        const box = node && this.painter.boxes.find((candidate) => candidate.node === node);
        this.current = node;
        outline.hidden = !box;
        this.surface.classList.toggle('pointing', Boolean(box));
        if (!node || !box) {
            hideTooltip();
            return;
        }
        const bounds = this.canvas.getBoundingClientRect();
        const top = this.painter.rowTop(box.depth, this.viewport.scroll, this.canvas.clientHeight);
        outline.style.translate = `${box.left}px ${top}px`;
        outline.style.width = `${Math.max(box.right - box.left - 1, 1)}px`;
        outline.style.height = `${FRAME_HEIGHT - 1}px`;
        showTooltip(
            pointer?.clientX ?? bounds.left + (box.left + box.right) / 2,
            pointer?.clientY ?? bounds.top + top + FRAME_HEIGHT / 2,
            describeNode(this.model, node),
        );
    }

    /**
     * Goes to the widest child, or to the parent.
     * @private
     * @param {boolean} awayFromRoot
     */
    moveAlong(awayFromRoot) {
        const from = this.current ?? this.zoomed;
        const choices = awayFromRoot ? this.tree.children(from) : [from.parent ?? from];
        const next = choices.reduce((a, b) => (b.total > a.total ? b : a), choices[0]);
        this.moveTo(next?.total > 0 ? next : from);
    }

    /**
     * Goes to the next frame in the row, whoever its parent is.
     * @private
     * @param {1 | -1} direction
     */
    moveAcross(direction) {
        const from = this.current ?? this.zoomed;
        const row = this.painter.boxes.filter((box) => box.node && box.depth === from.depth);
        this.moveTo(row[row.findIndex((box) => box.node === from) + direction]?.node ?? from);
    }

    /**
     * @private
     * @param {CallNode} node
     */
    moveTo(node) {
        const distance = node.depth * FRAME_HEIGHT;
        const least = distance + FRAME_HEIGHT - this.canvas.clientHeight;
        this.viewport.scroll = clamp(this.viewport.scroll, least, distance);
        this.render();
        this.point(node);
    }

    /**
     * @private
     * @param {CallNode} node
     */
    scrollFor(node) {
        const isNearRoot = node.depth * FRAME_HEIGHT < this.canvas.clientHeight / 4;
        return isNearRoot ? 0 : Math.max(node.depth - ANCESTORS_SHOWN, 0) * FRAME_HEIGHT;
    }

    /**
     * @private
     * @param {CallNode} node
     * @param {boolean} pointsAtIt Whether to end with its tooltip, as when keys led to it.
     */
    zoomTo(node, pointsAtIt = true) {
        const from = this.viewport;
        const to = { start: node.start, span: node.total, scroll: this.scrollFor(node) };
        to.scroll = Math.min(to.scroll, this.fitExtent(to));
        const began = performance.now();
        const durationMs = matchMedia('(prefers-reduced-motion)').matches ? 0 : ZOOM_MS;
        const advance = () => {
            const elapsedMs = performance.now() - began;
            if (elapsedMs >= durationMs) {
                this.viewport = to;
                this.settle();
                this.point(pointsAtIt ? node : null);
                return;
            }
            // The scale grows by equal factors, around the point that stays where it is.
            const eased = 1 - (1 - elapsedMs / durationMs) ** 3;
            const span = from.span * (to.span / from.span) ** eased;
            const part = from.span === to.span ? eased : (span - from.span) / (to.span - from.span);
            const start = from.start + (to.start - from.start) * part;
            this.viewport = {
                start,
                span,
                scroll: from.scroll + (to.scroll - from.scroll) * eased,
            };
            this.paint();
            this.animation = requestAnimationFrame(advance);
        };
        cancelAnimationFrame(this.animation);
        this.zoomed = node;
        this.point(null);
        advance();
    }

    /**
     * Makes the scrollable height that of the graph, and returns how far it scrolls.
     * @private
     * @param {Viewport} viewport
     */
    fitExtent(viewport) {
        this.rowCount = (this.painter.layOut(viewport, Infinity).at(-1)?.depth ?? 0) + 1;
        byId('flame-extent').style.height = `${this.rowCount * FRAME_HEIGHT}px`;
        return Math.max(this.rowCount * FRAME_HEIGHT - this.canvas.clientHeight, 0);
    }

    /**
     * Ends any zoom that is under way, and brings the scroll bar in line with the picture.
     * @private
     */
    settle() {
        cancelAnimationFrame(this.animation);
        this.animation = 0;
        const scroll = Math.min(this.viewport.scroll, this.fitExtent(this.viewport));
        this.viewport.scroll = scroll;
        this.surface.scrollTop = this.painter.rootIsAtTop ? scroll : -scroll;
        byId('reset-zoom').hidden = this.zoomed === this.tree.root;
        this.paint();
    }

    /** @private */
    paint() {
        const reach = (this.viewport.scroll + this.canvas.clientHeight) / FRAME_HEIGHT;
        const beyond = this.rowCount - Math.round(reach);
        const more = byId('flame-more');
        more.hidden = beyond <= 0;
        more.classList.toggle('upward', !this.painter.rootIsAtTop);
        more.textContent = `${beyond} more row${beyond > 1 ? 's' : ''}`;
        this.painter.paint(this.viewport, this.zoomed);
    }
}
