/* Where the names that the user typed are, and how much of the profile lies under them. */

import { matchNames } from './name_patterns.js';

/** @import { CallNode, CallTree } from './call_tree.js' */

/** Once this many nodes have been opened in looking for the matches... */
const MOST_NODES_SEARCHED = 20_000;
/** ...branches with less than this part of the matched weight are skipped. */
const SMALLEST_STOP = 1 / 1000;

export class Search {
    /**
     * @param {string} text
     * @param {CallTree} tree
     */
    constructor(text, tree) {
        const { profile, members, weights } = tree.selection;
        const { stacks, series } = profile;
        this.text = text;
        this.tree = tree;
        /** By name: 1 if it matches. */
        this.names = matchNames(text, profile.names);
        const stackMatches = new Uint8Array(stacks.count);
        for (let stack = 1; stack < stacks.count; stack++) {
            stackMatches[stack] =
                stackMatches[stacks.parent[stack]] | this.names[stacks.name[stack]];
        }
        /** By series: its weight if it holds a match. */
        this.weights = new Float64Array(weights.length);
        this.total = 0;
        for (const id of members) {
            if (
                stackMatches[series.stack[id]] ||
                tree.shape.groups.some((group) => this.names[group[id]])
            ) {
                this.weights[id] = weights[id];
                this.total += weights[id];
            }
        }
        /** @type {CallNode[] | null} */
        this.foundStops = null;
        /** Whether `stops` leaves out some light ones. */
        this.hasMoreStops = false;
        /** The index of the stop that the user has stepped to, or -1. */
        this.position = -1;
    }

    /** The outermost matches, from the heaviest down. */
    get stops() {
        return (this.foundStops ??= this.findStops());
    }

    /**
     * The next or the previous stop.
     * @param {1 | -1} direction
     * @returns {CallNode | undefined}
     */
    step(direction) {
        const count = this.stops.length;
        const from = this.position < 0 && direction < 0 ? 0 : this.position;
        this.position = count > 0 ? (from + direction + count) % count : -1;
        return this.stops[this.position];
    }

    progress() {
        const count = this.stops.length;
        return { position: this.position + 1, count, hasMore: this.hasMoreStops };
    }

    /** @private */
    findStops() {
        const stops = [];
        const pending = [{ node: this.tree.root, matched: this.total }];
        let searched = 0;
        for (let next = pending.pop(); next; next = pending.pop()) {
            if (++searched > MOST_NODES_SEARCHED && next.matched < this.total * SMALLEST_STOP) {
                this.hasMoreStops = true;
                continue;
            }
            const branches = [];
            for (const node of this.tree.children(next.node)) {
                let matched = 0;
                for (let i = node.from; i < node.to; i++) {
                    matched += this.weights[this.tree.order[i]];
                }
                if (matched > 0 && this.names[node.name]) {
                    stops.push(node);
                } else if (matched > 0) {
                    branches.push({ node, matched });
                }
            }
            branches.sort((a, b) => a.matched - b.matched).forEach((one) => pending.push(one));
        }
        return stops.sort((a, b) => b.total - a.total || a.start - b.start);
    }
}
