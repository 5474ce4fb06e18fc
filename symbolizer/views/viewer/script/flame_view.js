/* The flame graph's zooming, scrolling, pointer and keys.
 *
 * The canvas is only as large as the view. A transparent element on top of it does the scrolling,
 * so the depth of the stacks has no bearing on the cost of a picture. */

import { bindKeys, byId, clamp } from './dom.js';
import { FRAME_HEIGHT, FlamePainter } from './flame_painter.js';
import { formatCount } from './format.js';
import { findPlace, placeOf } from './places.js';
import { describeNode, hideTooltip, showTooltip } from './tooltip.js';

/** @import { CallNode } from './call_tree.js' */
/** @import { Viewport } from './flame_painter.js' */
/** @import { Model } from './model.js' */
/** @import { Frame, Place } from './places.js' */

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
        /** @type {Place | null} The options' zoom, when `zoomed` was last found from it. */
        this.zoom = null;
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
        const { tree, options } = this.model;
        if (tree !== this.tree || options.zoom !== this.zoom) {
            this.tree = tree;
            this.zoom = options.zoom;
            this.zoomed = findPlace(tree, options.zoom, (node) => node.total > 0);
        }
        this.point(null);
        this.viewport.scroll = options.scroll ?? this.scrollFor(this.zoomed);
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

    matches() {
        return this.model.search?.progress() ?? null;
    }

    place() {
        return { name: this.zoomed.name, node: this.zoomed };
    }

    currentFrame() {
        return this.current ? { name: this.current.name, node: this.current } : this.place();
    }

    /** @param {MouseEvent} event */
    frameAt(event) {
        const node = event.button === 2 ? this.nodeAt(event) : this.currentFrame().node;
        return node && event.composedPath().includes(this.surface)
            ? { name: node.name, node }
            : null;
    }

    /**
     * A frame that is on only the other side of a comparison has no width, so that side is shown.
     * @param {Frame} frame
     */
    show({ node }) {
        const { model } = this;
        if (node && node.total === 0 && node.other > 0) {
            const zoom = placeOf(this.tree, node);
            model.change({ showBase: !model.filter.showBase }, { zoom, scroll: null });
        } else if (node) {
            this.zoomTo(node, false);
        }
    }

    /** @private */
    listen() {
        const { surface } = this;
        new ResizeObserver(() => {
            const { current } = this;
            if (this.canvas.clientWidth > 0 && !this.animation) {
                this.render();
                this.point(current);
            }
        }).observe(this.canvas);
        surface.addEventListener('scroll', () => {
            if (
                !this.animation &&
                surface.clientHeight > 0 &&
                Math.abs(Math.abs(surface.scrollTop) - this.viewport.scroll) >= 1
            ) {
                this.viewport.scroll = Math.abs(surface.scrollTop);
                this.model.note({ scroll: this.viewport.scroll });
                this.point(null);
                this.paint();
            }
        });
        surface.addEventListener('mousemove', (event) => this.point(this.nodeAt(event), event));
        surface.addEventListener('mouseleave', () => this.point(null));
        surface.addEventListener('click', (event) => {
            // By the second click of a double click, another frame has moved under the pointer.
            const node = event.detail > 1 ? null : this.nodeAt(event);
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
        const scroll = clamp(this.viewport.scroll, least, distance);
        if (scroll !== this.viewport.scroll) {
            this.model.note({ scroll });
        }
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
        this.surface.ariaBusy = 'true';
        this.zoomed = node;
        this.zoom = placeOf(this.tree, node);
        this.model.note({ zoom: this.zoom, scroll: null });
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
        this.surface.ariaBusy = 'false';
        const scroll = Math.min(this.viewport.scroll, this.fitExtent(this.viewport));
        this.viewport.scroll = scroll;
        this.surface.scrollTop = this.painter.rootIsAtTop ? scroll : -scroll;
        this.paint();
    }

    /** @private */
    paint() {
        const reach = (this.viewport.scroll + this.canvas.clientHeight) / FRAME_HEIGHT;
        const beyond = this.rowCount - Math.round(reach);
        const { beside, scrolled } = this.painter.paint(this.viewport, this.zoomed);
        /** @type {(count: number, one: string, many: string) => string | false} */
        const counted = (count, one, many) =>
            count > 0 && `${formatCount(count)} ${count > 1 ? many : one}`;
        const arrow = this.painter.rootIsAtTop ? '↓' : '↑';
        const notes = [
            beyond > 0 && `${arrow} ${counted(beyond, 'more row', 'more rows')}`,
            counted(scrolled, 'match out of sight', 'matches out of sight'),
            counted(beside, 'match outside the zoom', 'matches outside the zoom'),
        ].filter(Boolean);
        const more = byId('flame-more');
        more.hidden = notes.length === 0;
        more.classList.toggle('upward', !this.painter.rootIsAtTop);
        more.textContent = notes.join(' · ');
    }
}
