/* Which names match what the user typed, and how much of the profile lies under them. */

/** @import { CallNode, CallTree } from './call_tree.js' */

/** Stepping through the matches skips those with less than this part of the matched weight. */
const SMALLEST_STOP = 1 / 1000;

/**
 * Text matches as it stands, with dots and slashes alike, or else as a regular expression. Case
 * matters only if the text has a capital.
 * @param {string} text
 * @param {string[]} names
 */
function matchNames(text, names) {
    const flags = text === text.toLowerCase() ? 'i' : '';
    /** @param {string} source */
    const match = (source) => {
        const pattern = new RegExp(source, flags);
        return Uint8Array.from(names, (name) => Number(pattern.test(name)));
    };
    const literal = match(text.replace(/[\\^$*+?()[\]{}|]/g, '\\$&').replace(/[./]/g, '[./]'));
    try {
        return literal.includes(1) ? literal : match(text);
    } catch {
        return literal;
    }
}

export class Search {
    /**
     * @param {string} text
     * @param {CallTree} tree
     */
    constructor(text, tree) {
        const { profile, members, weights } = tree.selection;
        const { stacks, series } = profile;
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
            const thread = series.thread[id];
            if (
                stackMatches[series.stack[id]] ||
                tree.shape.groups.some((group) => this.names[group[thread]])
            ) {
                this.weights[id] = weights[id];
                this.total += weights[id];
            }
        }
        /** @type {CallNode[] | null} */
        this.stops = null;
        /** @type {number | null} */
        this.position = null;
    }

    /**
     * The next or the previous of the outermost matches, which go from the heaviest down.
     * @param {1 | -1} direction
     */
    step(direction) {
        this.stops ??= this.findStops();
        this.position = (this.position ?? (direction > 0 ? -1 : 0)) + direction;
        return this.stops.at(this.position % this.stops.length);
    }

    /** @private */
    findStops() {
        const stops = [];
        const pending = [this.tree.root];
        for (let node = pending.pop(); node; node = pending.pop()) {
            for (const child of this.tree.children(node)) {
                let matched = 0;
                for (let i = child.from; i < child.to; i++) {
                    matched += this.weights[this.tree.order[i]];
                }
                if (matched > 0 && this.names[child.name]) {
                    stops.push(child);
                } else if (matched > this.total * SMALLEST_STOP) {
                    pending.push(child);
                }
            }
        }
        return stops.sort((a, b) => b.total - a.total);
    }
}
