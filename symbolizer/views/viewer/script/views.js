/* The views, what they have in common, and the way from a frame in one to the same in another. */

import { NO_NAME } from './call_tree.js';
import { byId } from './dom.js';
import { FlameView } from './flame_view.js';
import { exactSearch } from './name_patterns.js';
import { TableView } from './table_view.js';
import { TreeView } from './tree_view.js';

/** @import { Model } from './model.js' */
/** @import { Frame } from './places.js' */
/** @import { ViewName } from './profile.js' */

/**
 * @typedef {object} View
 * @property {() => void} render
 * @property {() => void} focus
 * @property {(direction: 1 | -1) => void} stepToMatch
 * @property {() => {position: number, count: number, hasMore: boolean} | null} matches Those that
 *     it steps through. The position counts from 1, and is 0 before the first step.
 * @property {() => Frame} place The frame that it is zoomed to, or its current row.
 * @property {() => Frame} currentFrame The one that keys act on.
 * @property {(event: MouseEvent) => Frame | null} frameAt
 * @property {(frame: Frame) => void} show
 */

/** The views that a frame leads to. */
export const DESTINATIONS = /** @type {const} */ ([
    { view: 'flame', label: 'Flame graph', key: 'F' },
    { view: 'tree', label: 'Call tree', key: 'T' },
    { view: 'table', label: 'Methods', key: 'M' },
]);

export class Views {
    /** @param {Model} model */
    constructor(model) {
        const flame = new FlameView(model);
        this.model = model;
        /** @type {Record<ViewName, View>} */
        this.byName = {
            flame,
            tree: new TreeView(model, byId('tree')),
            table: new TableView(model),
            heatmap: flame,
            stalls: flame,
        };
    }

    get current() {
        return this.byName[this.model.options.view];
    }

    /**
     * The root, a process and a thread are not among the methods.
     * @param {ViewName} view
     * @param {Frame} frame
     */
    canShow(view, { name, node }) {
        const isGroup = node !== null && node.depth <= this.model.tree.shape.groups.length;
        return name !== NO_NAME && !(view === 'table' && isGroup);
    }

    /**
     * A method that is not yet a place in the tree may be in many. It is searched for, and the view
     * goes to the heaviest.
     * @param {ViewName} view
     * @param {Frame} frame
     */
    show(view, frame) {
        const { model } = this;
        if (!this.canShow(view, frame)) {
            return;
        }
        const exact = exactSearch(model.profile.names[frame.name]);
        if (view === 'table') {
            const keepsSearch = model.search?.names[frame.name] && model.search.text !== exact;
            model.setOptions(keepsSearch ? { view } : { view, searchText: '' });
            this.current.show(frame);
        } else if (frame.node) {
            model.setOptions({ view });
            this.current.show(frame);
        } else {
            model.setOptions({ view, searchText: exact });
            // In a comparison, the method may be on the other side only.
            if (model.profile.header.diff && model.search?.total === 0) {
                model.setFilter({ showBase: !model.filter.showBase });
            }
            this.current.stepToMatch(1);
        }
        this.current.focus();
    }
}
