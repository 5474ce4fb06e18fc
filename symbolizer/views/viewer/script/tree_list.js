/* A call tree as an expandable list, with the heaviest child first. */

import { measureCells } from './cells.js';
import { bindKeys, element, swatch } from './dom.js';
import { nameLabel } from './name_label.js';
import { OpenRow } from './open_rows.js';
import { VirtualList } from './virtual_list.js';

/** @import { CallNode, CallTree } from './call_tree.js' */
/** @import { Model } from './model.js' */

const INDENT_PIXELS = 12;
/** A name gets this much room at least, even if the list must then scroll sideways. */
const NARROWEST_NAME = 180;
/** Opening a whole branch leaves shut what weighs less than this part of it. */
const SMALLEST_OPENED = 1 / 200;
/** A new tree shows its hot path for this many levels. */
const LEVELS_AT_FIRST = 12;

export class TreeList {
    /**
     * @param {Model} model
     * @param {HTMLElement} container
     * @param {() => void} onChange Called when the user has moved, or opened or closed a row.
     */
    constructor(model, container, onChange) {
        this.model = model;
        this.onChange = onChange;
        this.tree = model.tree;
        /** Until it is given a tree. */
        this.isBlank = true;
        this.opened = new OpenRow();
        /** @type {CallNode[]} */
        this.rows = [];
        /** @type {Map<CallNode, OpenRow>} The root, and those of the rows that are open. */
        this.openNodes = new Map();
        this.list = new VirtualList(container, {
            makeRow: (index) => this.makeRow(this.rows[index]),
            onClick: (_, event) =>
                event.detail > 1 || this.withCurrent((node) => this.toggle(node, event.shiftKey)),
            onMove: () => {
                this.followIndent();
                onChange();
            },
        });
        container.addEventListener('scroll', () =>
            container.style.setProperty('--scrolled', `${container.scrollLeft}px`),
        );
        bindKeys(container, {
            ArrowRight: () => this.withCurrent((node) => this.enter(node)),
            ArrowLeft: () => this.withCurrent((node) => this.leave(node)),
            Enter: (event) => this.withCurrent((node) => this.toggle(node, event.shiftKey)),
            '*': () => this.withCurrent((node) => this.openBranch(node)),
        });
    }

    /**
     * @param {CallTree} tree
     * @param {OpenRow | null} opened Null to open its hot path.
     */
    setTree(tree, opened) {
        this.tree = tree;
        this.isBlank = false;
        this.opened = opened ?? new OpenRow();
        if (!opened) {
            this.openHotPath();
        }
        this.refresh();
    }

    /**
     * Opens the way to a node, and makes it the current row. For the root, that is the first row.
     * @param {CallNode} node
     */
    reveal(node) {
        this.openPath(node.parent ?? node);
        this.refresh();
        this.list.setCurrent(this.rows.indexOf(node));
        this.followIndent();
    }

    focus() {
        this.list.container.focus();
    }

    currentNode() {
        return this.rows[this.list.current] ?? this.tree.root;
    }

    /**
     * @private
     * @param {CallNode} node
     */
    token(node) {
        return this.model.profile.token(node.name);
    }

    /**
     * Opens a node and all its ancestors.
     * @private
     * @param {CallNode} node
     */
    openPath(node) {
        return node.path().reduce((row, step) => row.open(this.token(step)), this.opened);
    }

    /**
     * @private
     * @param {(node: CallNode) => void} action
     */
    withCurrent(action) {
        if (this.rows.length > 0) {
            action(this.rows[this.list.current]);
            this.onChange();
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
     * Opens the way down from the root for as long as one child has most of the weight.
     * @private
     */
    openHotPath() {
        let node = this.tree.root;
        for (let level = 0; level < LEVELS_AT_FIRST; level++) {
            const heaviest = this.byWeight(node).at(0);
            if (!heaviest || heaviest.isLeaf || heaviest.total <= node.total / 2) {
                return;
            }
            this.openPath(heaviest);
            node = heaviest;
        }
    }

    /**
     * @private
     * @param {CallNode} top
     */
    openBranch(top) {
        const pending = top.isLeaf ? [] : [{ node: top, row: this.openPath(top) }];
        for (let next = pending.pop(); next; next = pending.pop()) {
            for (const node of this.tree.children(next.node)) {
                if (!node.isLeaf && node.total > 0 && node.total >= top.total * SMALLEST_OPENED) {
                    pending.push({ node, row: next.row.open(this.token(node)) });
                }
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
        if (this.openNodes.has(node)) {
            this.openPath(node.parent ?? node).children.delete(this.token(node));
        } else if (!node.isLeaf) {
            this.openPath(node);
        }
        this.refresh();
    }

    /**
     * @private
     * @param {CallNode} node
     */
    enter(node) {
        if (this.openNodes.has(node)) {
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
        if (this.openNodes.has(node)) {
            this.toggle(node, false);
        } else if (node.parent && node.depth > 1) {
            this.list.moveTo(this.rows.indexOf(node.parent));
        }
    }

    refresh() {
        this.rows = [];
        this.openNodes = new Map([[this.tree.root, this.opened]]);
        const pending = this.byWeight(this.tree.root).reverse();
        for (let node = pending.pop(); node; node = pending.pop()) {
            this.rows.push(node);
            const row = this.openNodes.get(node.parent ?? node)?.children.get(this.token(node));
            if (row && !node.isLeaf) {
                this.openNodes.set(node, row);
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
        const { container, content } = this.list;
        const indent = (this.rows[this.list.current]?.depth ?? 0) * INDENT_PIXELS;
        const room = container.clientWidth / 5;
        if (indent < container.scrollLeft + INDENT_PIXELS || indent > container.scrollLeft + room) {
            const left = Math.max(indent - room / 2, 0);
            // Names shrink to their room, so they alone would leave nothing to scroll to.
            content.style.minWidth = `calc(100% + ${left}px)`;
            container.scrollLeft = left;
        }
    }

    /**
     * @private
     * @param {CallNode} node
     */
    makeRow(node) {
        const { selection, shape } = this.tree;
        const hasSelf = !shape.reverse && !shape.origins;
        const numbers = element(
            'span',
            'numbers',
            ...measureCells('total', selection, node.total, node.other),
            ...(hasSelf ? measureCells('self', selection, node.self, node.otherSelf) : []),
        );
        const indent = (node.depth - 1) * INDENT_PIXELS;
        const label = nameLabel(this.tree.label(node));
        const room = `var(--name-room) + var(--scrolled) - ${indent}px`;
        label.style.maxWidth = `max(${NARROWEST_NAME}px, ${room})`;
        const twisty = element('span', 'twisty');
        twisty.style.marginLeft = `${indent}px`;
        const row = element(
            'div',
            this.model.search?.names[node.name] ? 'match' : '',
            numbers,
            twisty,
            swatch(this.model.styleColour(node.style)),
            label,
        );
        row.role = 'treeitem';
        row.ariaLevel = String(node.depth);
        row.ariaExpanded = node.isLeaf ? null : String(this.openNodes.has(node));
        return row;
    }
}
