/* What the user has chosen, and all that follows from it. Views read it and are told of changes. */

import { CallTree } from './call_tree.js';
import { Search } from './search.js';
import { Selection } from './selection.js';

/** @import { CallNode } from './call_tree.js' */
/** @import { Profile, Theme, ViewName } from './profile.js' */
/** @import { Filter } from './selection.js' */

/**
 * @typedef {object} Options
 * @property {ViewName} view
 * @property {Theme} theme
 * @property {boolean} reverse
 * @property {boolean} perThread
 * @property {boolean} flipped Whether the flame graph's root is at the other edge than usual.
 * @property {string} searchText
 */

export class Model {
    /**
     * @param {Profile} profile
     * @param {Theme} theme
     */
    constructor(profile, theme) {
        const { view, reverse, perThread, event, events } = profile.header;
        this.profile = profile;
        /** @type {Options} */
        this.options = { view, theme, reverse, perThread, flipped: false, searchText: '' };
        this.selection = new Selection(profile, {
            event,
            measure: events[event].measure,
            processes: new Set(),
            threads: new Set(),
            states: new Set(),
            range: null,
            showBase: false,
        });
        this.tree = this.buildTree();
        /** @type {Search | null} */
        this.search = null;
        /** @type {(() => void)[]} */
        this.listeners = [];
    }

    get filter() {
        return this.selection.filter;
    }

    /** @param {Partial<Filter>} changes */
    setFilter(changes) {
        this.selection = new Selection(this.profile, { ...this.filter, ...changes });
        this.setOptions({});
    }

    /** @param {Partial<Options>} changes */
    setOptions(changes) {
        Object.assign(this.options, changes);
        if (
            this.tree.selection !== this.selection ||
            'reverse' in changes ||
            'perThread' in changes
        ) {
            this.tree = this.buildTree();
        }
        if (this.search?.tree !== this.tree || 'searchText' in changes) {
            const text = this.options.searchText;
            this.search = text ? new Search(text, this.tree) : null;
        }
        for (const listener of this.listeners) {
            listener();
        }
    }

    /**
     * @param {number} style
     * @param {number} [name] Names of one style differ a little in shade.
     */
    styleColour(style, name = 0) {
        return this.profile.header.styles[style][this.options.theme][
            this.profile.shades[name] ?? 0
        ];
    }

    /** @param {CallNode} node */
    nodeColour(node) {
        if (!this.profile.header.diff) {
            return this.styleColour(node.style, node.name);
        }
        const { changeColours, noisyShare } = this.profile.header;
        const colours = changeColours[this.options.theme];
        const { before, after } = this.selection.shares(node.total, node.other);
        const steps = (colours.length - 1) / 2;
        const strength = Math.abs(after - before) / Math.max(before, after, noisyShare);
        const step = Math.round(strength * steps);
        return colours[steps + Math.sign(after - before) * step];
    }

    /** @private */
    buildTree() {
        const { threads } = this.profile;
        const groups = [];
        if (this.selection.processes.size > 1) {
            groups.push(threads.process);
        }
        if (this.options.perThread) {
            groups.push(threads.name);
        }
        return new CallTree(this.selection, { reverse: this.options.reverse, groups });
    }
}
