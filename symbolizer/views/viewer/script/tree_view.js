/* The call tree of the whole selection. Its open rows and its current row are among the options. */

import { NO_NAME } from './call_tree.js';
import { findPlace, placeOf } from './places.js';
import { TreeList } from './tree_list.js';

/** @import { CallTree } from './call_tree.js' */
/** @import { Model } from './model.js' */
/** @import { Frame, Place } from './places.js' */

/**
 * Whether only the measure, the range or the side has changed. Then even the rows that opened by
 * themselves stay open; other samples get their own hot path.
 * @param {CallTree} tree
 * @param {CallTree} other
 */
function differOnlyInWeights(tree, other) {
    const keys = /** @type {const} */ (['event', 'processes', 'threads', 'states']);
    return (
        tree.selection !== other.selection &&
        tree.shape.reverse === other.shape.reverse &&
        tree.shape.groups.length === other.shape.groups.length &&
        keys.every((key) => tree.selection.filter[key] === other.selection.filter[key])
    );
}

export class TreeView {
    /**
     * @param {Model} model
     * @param {HTMLElement} container
     */
    constructor(model, container) {
        this.model = model;
        /** @type {Place | null} The options' row, when the list last agreed with it. */
        this.row = null;
        this.rows = new TreeList(model, container, () => {
            this.row = placeOf(this.rows.tree, this.rows.currentNode());
            model.note({ row: this.row, openRows: this.rows.opened });
        });
    }

    render() {
        const { tree, options } = this.model;
        const { rows } = this;
        if (!options.openRows && !rows.isBlank && differOnlyInWeights(tree, rows.tree)) {
            options.openRows = rows.opened;
        }
        const isMoved = tree !== rows.tree || options.row !== this.row || rows.isBlank;
        if (isMoved || (options.openRows && options.openRows !== rows.opened)) {
            this.row = options.row;
            rows.setTree(tree, options.openRows);
            rows.reveal(findPlace(tree, options.row, () => true));
        } else {
            rows.refresh();
        }
    }

    focus() {
        this.rows.focus();
    }

    /** @param {1 | -1} direction */
    stepToMatch(direction) {
        const node = this.model.search?.step(direction);
        if (node) {
            this.show({ name: node.name, node });
        }
    }

    matches() {
        return this.model.search?.progress() ?? null;
    }

    place() {
        const node = this.rows.tree === this.model.tree ? this.rows.currentNode() : null;
        return { name: node?.name ?? NO_NAME, node };
    }

    currentFrame() {
        return this.place();
    }

    /** @param {MouseEvent} event */
    frameAt(event) {
        return this.rows.list.moveToPointer(event) ? this.place() : null;
    }

    /** @param {Frame} frame */
    show({ node }) {
        this.rows.reveal(node ?? this.rows.tree.root);
        this.rows.onChange();
    }
}
