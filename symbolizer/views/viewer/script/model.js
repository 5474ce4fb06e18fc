/* What the user has chosen, and all that follows from it. Views read it and are told of changes. */

import { CallTree, NO_NAME } from './call_tree.js';
import { Search } from './search.js';
import { Selection } from './selection.js';

/** @import { CallNode } from './call_tree.js' */
/** @import { OpenRow } from './open_rows.js' */
/** @import { Place } from './places.js' */
/** @import { Header, Profile, Theme, ViewName } from './profile.js' */
/** @import { Filter } from './selection.js' */

/**
 * @typedef {object} Options
 * @property {ViewName} view
 * @property {Theme | null} chosenTheme Null to follow the system.
 * @property {boolean} showsFindings
 * @property {boolean} reverse
 * @property {boolean} perThread
 * @property {boolean} flipped Whether the flame graph's root is at the other edge than usual.
 * @property {string} searchText
 * @property {Place | null} zoom Of the flame graph.
 * @property {number | null} scroll Of the flame graph, in pixels; null for what suits the zoom.
 * @property {Place | null} row The call tree's current one; null for the first.
 * @property {OpenRow | null} openRows Of the call tree; null for its hot path.
 * @property {number} method The current one in the table; NO_NAME for whichever is first.
 * @property {string} sortColumn A key of METHOD_ORDERS.
 * @property {boolean} sortsBackwards
 */

/** @type {ViewName[]} */
export const VIEW_NAMES = ['flame', 'tree', 'table', 'heatmap', 'stalls'];

/**
 * @param {Header} header
 * @param {ViewName} view
 */
export function hasView(header, view) {
    return view !== 'stalls' || header.stalls !== null;
}

/**
 * @param {Header} header
 * @returns {Options}
 */
export function firstOptions({ view, reverse, perThread, diff, stalls, events, event }) {
    return {
        view: stalls && view === 'flame' && events[event].id === 'stalls' ? 'stalls' : view,
        chosenTheme: null,
        showsFindings: !diff,
        reverse,
        perThread,
        flipped: false,
        searchText: '',
        zoom: null,
        scroll: null,
        row: null,
        openRows: null,
        method: NO_NAME,
        sortColumn: 'self',
        sortsBackwards: false,
    };
}

/**
 * @param {Header} header
 * @param {number} event
 * @returns {Filter}
 */
export function firstFilter(header, event) {
    return {
        event,
        measure: header.events[event].measure,
        processes: new Set(),
        threads: new Set(),
        states: new Set(),
        tags: header.tagKeys.map(() => new Set()),
        range: null,
        showBase: false,
    };
}

export class Model {
    /**
     * @param {Profile} profile
     * @param {Filter} filter
     * @param {Options} options
     */
    constructor(profile, filter, options) {
        this.profile = profile;
        this.options = options;
        this.selection = new Selection(profile, filter);
        this.tree = this.buildTree();
        /** @type {Search | null} */
        this.search = null;
        /** @type {(() => void)[]} Told when the views have to be rendered. */
        this.listeners = [];
        /** @type {(() => void)[]} Told after that, and also of what a view has shown by itself. */
        this.watchers = [];
        /** Set by a change that only adjusts the previous one, until the URL has taken it in. */
        this.isNudged = false;
        this.prefersDark = matchMedia('(prefers-color-scheme: dark)');
        this.prefersDark.addEventListener('change', () => this.setOptions({}));
    }

    get filter() {
        return this.selection.filter;
    }

    /** @returns {Theme} */
    get theme() {
        return this.options.chosenTheme ?? (this.prefersDark.matches ? 'dark' : 'light');
    }

    /** @param {Partial<Filter>} changes */
    setFilter(changes) {
        this.change(changes, {});
    }

    /**
     * @param {Partial<Filter>} filterChanges
     * @param {Partial<Options>} optionChanges
     */
    change(filterChanges, optionChanges) {
        this.selection = new Selection(this.profile, { ...this.filter, ...filterChanges });
        this.setOptions(optionChanges);
    }

    /** @param {Partial<Options>} changes */
    setOptions(changes) {
        const { options, tree } = this;
        Object.assign(options, changes);
        if (tree.selection !== this.selection || 'reverse' in changes || 'perThread' in changes) {
            this.tree = this.buildTree();
            // What was said of a tree of another shape does not apply, unless it is said anew.
            const { reverse, groups } = this.tree.shape;
            const isTurned = reverse !== tree.shape.reverse;
            const isRegrouped =
                groups.length !== tree.shape.groups.length ||
                groups.some((group, depth) => group !== tree.shape.groups[depth]);
            Object.assign(
                options,
                isTurned && { zoom: null, row: null },
                (isTurned || isRegrouped) && { scroll: null, openRows: null },
                changes,
            );
        }
        if (this.search?.tree !== this.tree || 'searchText' in changes) {
            this.search = options.searchText ? new Search(options.searchText, this.tree) : null;
        }
        this.listeners.forEach((listener) => listener());
        this.note({});
    }

    /**
     * For a view to say where the user has gone in it.
     * @param {Partial<Options>} changes
     */
    note(changes) {
        Object.assign(this.options, changes);
        this.watchers.forEach((watcher) => watcher());
    }

    /**
     * @param {number} style
     * @param {number} [name] Names of one style differ a little in shade.
     */
    styleColour(style, name = 0) {
        return this.profile.header.styles[style][this.theme][this.profile.shades[name] ?? 0];
    }

    /** @param {CallNode} node */
    nodeColour(node) {
        if (!this.profile.header.diff) {
            return this.styleColour(node.style, node.name);
        }
        const { changeColours, noisyShare } = this.profile.header;
        const colours = changeColours[this.theme];
        const { before, after } = this.selection.shares(node.total, node.other);
        const steps = (colours.length - 1) / 2;
        const strength = Math.abs(after - before) / Math.max(before, after, noisyShare);
        const step = Math.round(strength * steps);
        return colours[steps + Math.sign(after - before) * step];
    }

    /** @private */
    buildTree() {
        const { header, levels } = this.profile;
        const groups = header.byTag ? [levels.tag] : [];
        if (this.selection.processes.size > 1) {
            groups.push(levels.process);
        }
        if (this.options.perThread) {
            groups.push(levels.thread);
        }
        return new CallTree(this.selection, { reverse: this.options.reverse, groups });
    }
}
