/* A call tree that grows as it is looked at, so that its cost follows what is on the screen.
 *
 * A node owns a range of `order`, which holds the series that pass through it. Finding its children
 * moves each of those series one frame on, and sorts the range by the name that they arrive at. */

/** @import { Selection } from './selection.js' */

/** The name of the root, and what a series arrives at when it has no more frames. */
export const NO_NAME = -1;
/** The style of the root, threads and processes. */
const GROUP_STYLE = 0;

export class CallNode {
    /**
     * @param {CallNode | null} parent
     * @param {number} name
     * @param {number} from
     * @param {number} to
     */
    constructor(parent, name, from, to) {
        this.parent = parent;
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
        this.name = name;
        this.from = from;
        this.to = to;
        /** The weight to the left of this node in a flame graph. */
        this.start = 0;
        this.total = 0;
        this.self = 0;
        /** The same two on the other side of a comparison. */
        this.other = 0;
        this.otherSelf = 0;
        this.isLeaf = true;
        /** The style with the most weight. */
        this.style = GROUP_STYLE;
        /** @type {number[] | null} The weight of each style, if there are several. */
        this.mix = null;
        /** @type {CallNode[] | null} */
        this.children = null;
    }

    /** The nodes from the root's child down to this one. */
    path() {
        const nodes = [];
        for (let node = /** @type {CallNode} */ (this); node.parent; node = node.parent) {
            nodes.push(node);
        }
        return nodes.reverse();
    }
}

/**
 * @typedef {object} TreeShape
 * @property {boolean} reverse Whether it leads from callees to callers.
 * @property {Int32Array[]} groups The levels before the first frame: each a name by series.
 * @property {Int32Array} [origins] By stack: the part of it to start from, or 0 to leave it out.
 */

export class CallTree {
    /**
     * @param {Selection} selection
     * @param {TreeShape} shape
     */
    constructor(selection, shape) {
        const { series, names, header } = selection.profile;
        const origins = shape.origins;
        this.selection = selection;
        this.shape = shape;
        this.order = selection.members.filter((id) => !origins || origins[series.stack[id]] > 0);
        /** By series: the stack whose last frame it has reached; 0 before the first. */
        this.reached = new Int32Array(series.stack.length);
        /** Room for the work of `children`. */
        this.scratch = {
            names: new Int32Array(this.order.length),
            order: new Int32Array(this.order.length),
            places: new Int32Array(names.length + 1),
            mix: header.styles.map(() => 0),
        };
        this.root = new CallNode(null, NO_NAME, 0, this.order.length);
        this.measure(this.root);
    }

    /** @param {CallNode} node */
    label(node) {
        return node.name === NO_NAME ? 'all' : this.selection.profile.names[node.name];
    }

    /**
     * In the order of their names.
     * @param {CallNode} node
     */
    children(node) {
        if (!node.children) {
            this.advance(node);
            node.children = this.split(node);
            let start = node.start;
            for (const child of node.children) {
                this.measure(child);
                child.start = start;
                start += child.total;
            }
        }
        return node.children;
    }

    /**
     * Whether a series has no frame beyond its node at `depth`.
     * @private
     * @param {number} id
     * @param {number} depth
     */
    endsAt(id, depth) {
        const { series, stacks } = this.selection.profile;
        const reached = this.reached[id];
        if (depth < this.shape.groups.length) {
            return false;
        }
        return this.shape.reverse && reached > 0
            ? stacks.parent[reached] === 0
            : reached === series.stack[id];
    }

    /**
     * Moves the node's series one frame on, and notes the names that they arrive at.
     * @private
     * @param {CallNode} node
     */
    advance(node) {
        const { series, stacks } = this.selection.profile;
        const { reverse, groups, origins } = this.shape;
        const group = groups.at(node.depth);
        let previous = 0;
        for (let i = node.from; i < node.to; i++) {
            const id = this.order[i];
            if (group || this.endsAt(id, node.depth)) {
                this.scratch.names[i] = group ? group[id] : NO_NAME;
                continue;
            }
            const leaf = series.stack[id];
            const reached = this.reached[id];
            let next;
            if (reached === 0 && origins) {
                next = origins[leaf];
            } else if (reverse) {
                next = reached === 0 ? leaf : stacks.parent[reached];
            } else {
                // Series come in preorder, so the search among siblings goes on where it stopped.
                next = previous > 0 && stacks.parent[previous] === reached ? previous : reached + 1;
                while (stacks.end[next] <= leaf) {
                    next = stacks.end[next];
                }
            }
            this.reached[id] = previous = next;
            this.scratch.names[i] = stacks.name[next];
        }
    }

    /**
     * A stable counting sort of the node's series by name, which makes a child of each run.
     * @private
     * @param {CallNode} node
     */
    split(node) {
        const labels = this.selection.profile.names;
        const { names, order, places } = this.scratch;
        const distinct = [];
        for (let i = node.from; i < node.to; i++) {
            if (places[names[i] + 1]++ === 0 && names[i] !== NO_NAME) {
                distinct.push(names[i]);
            }
        }
        distinct.sort((a, b) => (labels[a] < labels[b] ? -1 : 1));
        let place = node.from;
        const children = distinct.map((name) => {
            const child = new CallNode(node, name, place, place + places[name + 1]);
            places[name + 1] = place;
            place = child.to;
            return child;
        });
        places[NO_NAME + 1] = place;
        for (let i = node.from; i < node.to; i++) {
            order[places[names[i] + 1]++] = this.order[i];
        }
        for (let i = node.from; i < node.to; i++) {
            this.order[i] = order[i];
            places[names[i] + 1] = 0;
        }
        places[NO_NAME + 1] = 0;
        return children;
    }

    /**
     * @private
     * @param {CallNode} node
     */
    measure(node) {
        const { weights, otherWeights, profile } = this.selection;
        const mix = this.scratch.mix.fill(0);
        for (let i = node.from; i < node.to; i++) {
            const id = this.order[i];
            node.total += weights[id];
            node.other += otherWeights[id];
            mix[profile.stacks.style[this.reached[id]]] += weights[id];
            if (this.endsAt(id, node.depth)) {
                node.self += weights[id];
                node.otherSelf += otherWeights[id];
            } else {
                node.isLeaf = false;
            }
        }
        node.style =
            node.to > node.from
                ? profile.stacks.style[this.reached[this.order[node.from]]]
                : GROUP_STYLE;
        if (mix[node.style] < node.total) {
            node.mix = mix.slice();
            node.style = mix.indexOf(Math.max(...mix));
        }
    }
}
