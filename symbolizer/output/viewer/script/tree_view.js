/* A call tree as an expandable list, with the heaviest child first. */

import { changeCells, weightCell } from './cells.js';
import { bindKeys, element, swatch } from './dom.js';
import { nameLabel } from './tooltip.js';
import { VirtualList } from './virtual_list.js';

/** @import { CallNode, CallTree } from './call_tree.js' */
/** @import { Model } from './model.js' */

const INDENT_PIXELS = 14;
/** Opening a whole branch leaves shut what weighs less than this part of it. */
const SMALLEST_OPENED = 1 / 200;
/** A new tree shows its hot path for this many levels. */
const LEVELS_AT_FIRST = 12;

export class TreeView {
    /**
     * @param {Model} model
     * @param {HTMLElement} container
     */
    constructor(model, container) {
        this.model = model;
        this.tree = model.tree;
        /** @type {Set<CallNode>} */
        this.opened = new Set();
        /** @type {CallNode[]} */
        this.rows = [];
        this.list = new VirtualList(container, {
            makeRow: (index) => this.makeRow(this.rows[index]),
            onClick: (index, event) => this.toggle(this.rows[index], event.shiftKey),
            onMove: () => this.followIndent(),
        });
        bindKeys(container, {
            ArrowRight: () => this.withCurrent((node) => this.enter(node)),
            ArrowLeft: () => this.withCurrent((node) => this.leave(node)),
            Enter: (event) => this.withCurrent((node) => this.toggle(node, event.shiftKey)),
            '*': () => this.withCurrent((node) => this.openBranch(node)),
        });
    }

    /** @param {CallTree} tree */
    render(tree = this.model.tree) {
        if (tree !== this.tree || this.opened.size === 0) {
            this.tree = tree;
            this.opened = new Set([tree.root]);
            this.openHotPath(tree.root, LEVELS_AT_FIRST);
            this.list.current = 0;
            this.list.container.scrollTo(0, 0);
        }
        this.refresh();
    }

    focus() {
        this.list.container.focus();
    }

    /** @param {1 | -1} direction */
    stepToMatch(direction) {
        const node = this.model.search?.step(direction);
        if (node) {
            node.path()
                .slice(0, -1)
                .forEach((ancestor) => this.opened.add(ancestor));
            this.refresh();
            this.list.moveTo(this.rows.indexOf(node));
        }
    }

    currentName() {
        return this.tree.label(this.rows[this.list.current] ?? this.tree.root);
    }

    /**
     * @private
     * @param {(node: CallNode) => void} action
     */
    withCurrent(action) {
        if (this.rows.length > 0) {
            action(this.rows[this.list.current]);
        }
    }

    /**
     * @private
     * @param {CallNode} node
     */
    byWeight(node) {
        return [...this.tree.children(node)].sort((a, b) => b.total - a.total || b.other - a.other);
    }

    /**
     * Opens the way down from a node for as long as one child has most of the weight.
     * @private
     * @param {CallNode} node
     * @param {number} levels
     */
    openHotPath(node, levels) {
        for (let level = 0; level < levels; level++) {
            const heaviest = this.byWeight(node).at(0);
            if (!heaviest || heaviest.isLeaf || heaviest.total <= node.total / 2) {
                return;
            }
            this.opened.add(heaviest);
            node = heaviest;
        }
    }

    /**
     * @private
     * @param {CallNode} top
     */
    openBranch(top) {
        const pending = [top];
        for (let node = pending.pop(); node; node = pending.pop()) {
            if (!node.isLeaf && node.total >= top.total * SMALLEST_OPENED) {
                this.opened.add(node);
                this.tree.children(node).forEach((child) => child.total > 0 && pending.push(child));
            }
        }
        this.refresh();
    }

    /**
     * @private
     * @param {CallNode} node
     * @param {boolean} wholeBranch
     */
    toggle(node, wholeBranch) {
        if (wholeBranch) {
            this.openBranch(node);
            return;
        }
        if (!this.opened.delete(node) && !node.isLeaf) {
            this.opened.add(node);
        }
        this.refresh();
    }

    /**
     * @private
     * @param {CallNode} node
     */
    enter(node) {
        if (this.opened.has(node)) {
            this.list.moveTo(this.list.current + 1);
        } else {
            this.toggle(node, false);
        }
    }

    /**
     * @private
     * @param {CallNode} node
     */
    leave(node) {
        if (this.opened.has(node)) {
            this.toggle(node, false);
        } else if (node.parent && node.depth > 1) {
            this.list.moveTo(this.rows.indexOf(node.parent));
        }
    }

    /** @private */
    refresh() {
        this.rows = [];
        const pending = this.byWeight(this.tree.root).reverse();
        for (let node = pending.pop(); node; node = pending.pop()) {
            this.rows.push(node);
            if (this.opened.has(node)) {
                this.byWeight(node)
                    .reverse()
                    .forEach((child) => pending.push(child));
            }
        }
        this.list.setLength(this.rows.length);
    }

    /**
     * Scrolls sideways if the current row's name would be out of sight.
     * @private
     */
    followIndent() {
        const { container } = this.list;
        const indent = (this.rows[this.list.current]?.depth ?? 0) * INDENT_PIXELS;
        const room = container.clientWidth / 3;
        if (indent < container.scrollLeft + INDENT_PIXELS || indent > container.scrollLeft + room) {
            container.scrollLeft = indent - room / 2;
        }
    }

    /**
     * @private
     * @param {CallNode} node
     */
    makeRow(node) {
        const { selection, shape } = this.tree;
        const numbers = element('span', 'numbers', weightCell('total', selection, node.total));
        if (!shape.reverse && !shape.origins) {
            numbers.append(weightCell('self', selection, node.self));
        }
        numbers.append(...changeCells(selection, node.total, node.other));
        const twisty = element('span', 'twisty');
        twisty.style.marginLeft = `${(node.depth - 1) * INDENT_PIXELS}px`;
        const row = element(
            'div',
            this.model.search?.names[node.name] ? 'match' : '',
            numbers,
            twisty,
            swatch(this.model.styleColour(node.style)),
            nameLabel(this.tree.label(node)),
        );
        row.role = 'treeitem';
        row.ariaLevel = String(node.depth);
        row.ariaExpanded = node.isLeaf ? null : String(this.opened.has(node));
        return row;
    }
}
