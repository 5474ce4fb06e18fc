/* Where a node is, in terms that outlast its tree: a change of filter, a reload, a link. */

/** @import { CallNode, CallTree } from './call_tree.js' */

/**
 * @typedef {object} Place Each name is given as its `Profile.token`.
 * @property {string} process Empty if the tree had no such level, or the node lay before it.
 * @property {string} thread The same.
 * @property {string} [tag] The same.
 * @property {string[]} frames
 *
 * @typedef {object} Frame What the user points at, in any view.
 * @property {number} name
 * @property {CallNode | null} node Null unless it is a node of the model's tree.
 */

/**
 * What each of the levels before a tree's first frame stands for.
 * @param {CallTree} tree
 */
export function groupLevels({ shape, selection }) {
    const { process, thread } = selection.profile.levels;
    return shape.groups.map((group) =>
        group === process ? 'process' : group === thread ? 'thread' : 'tag',
    );
}

/**
 * Null for the root.
 * @param {CallTree} tree
 * @param {CallNode} node
 */
export function placeOf(tree, node) {
    const tokens = node.path().map((step) => tree.selection.profile.token(step.name));
    const levels = groupLevels(tree);
    /** @type {Place} */
    const place = { process: '', thread: '', frames: tokens.slice(levels.length) };
    levels.forEach((level, depth) => (place[level] = tokens[depth] ?? ''));
    return node.parent ? place : null;
}

/**
 * The node that comes nearest to a place. Where the tree has a level of processes or threads that
 * the place does not name, it is the heaviest of those that lead furthest.
 * @param {CallTree} tree
 * @param {Place | null} place
 * @param {(node: CallNode) => boolean} isShown
 */
export function findPlace(tree, place, isShown) {
    if (!place) {
        return tree.root;
    }
    /** @type {(nodes: CallNode[]) => CallNode[]} */
    const below = (nodes) => nodes.flatMap((node) => tree.children(node)).filter(isShown);
    /** @type {(nodes: CallNode[], token: string) => CallNode[]} */
    const named = (nodes, token) =>
        nodes.filter((node) => tree.selection.profile.token(node.name) === token);

    let reached = [tree.root];
    /** The last nodes that the place does name. */
    let found = reached;
    for (const level of groupLevels(tree)) {
        const all = below(reached);
        const own = named(all, place[level] ?? '');
        reached = own.length > 0 ? own : all;
        found = own.length > 0 ? own : found;
    }
    for (const token of place.frames) {
        reached = named(below(reached), token);
        if (reached.length === 0) {
            break;
        }
        found = reached;
    }
    return found.reduce((a, b) => (b.total > a.total ? b : a));
}
