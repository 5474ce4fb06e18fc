/* What each method weighs, whatever the path to it. */

import { CallTree } from './call_tree.js';

/** @import { Selection } from './selection.js' */

/**
 * @typedef {object} Method
 * @property {number} name
 * @property {number} style
 * @property {number} self
 * @property {number} total A stack counts once, however often it holds the method.
 * @property {number} otherSelf On the other side of a comparison.
 * @property {number} otherTotal
 */

/**
 * How each column orders two methods when it is first clicked.
 * @type {Record<string, (a: Method, b: Method, selection: Selection) => number>}
 */
export const METHOD_ORDERS = {
    self: (a, b) => b.self - a.self || b.total - a.total,
    total: (a, b) => b.total - a.total || b.self - a.self,
    selfChange: (a, b, selection) =>
        selection.change(b.self, b.otherSelf) - selection.change(a.self, a.otherSelf),
    totalChange: (a, b, selection) =>
        selection.change(b.total, b.otherTotal) - selection.change(a.total, a.otherTotal),
    name: (a, b, { profile }) => (profile.names[a.name] < profile.names[b.name] ? -1 : 1),
};

/**
 * @param {Selection} selection
 * @param {Float64Array} weights By series.
 */
function weighNames(selection, weights) {
    const { series, stacks, names } = selection.profile;
    const self = new Float64Array(names.length);
    const total = new Float64Array(names.length);
    const byStack = new Float64Array(stacks.count);
    for (const id of selection.members) {
        const stack = series.stack[id];
        byStack[stack] += weights[id];
        self[stacks.name[stack]] += stack > 0 ? weights[id] : 0;
    }
    for (let stack = stacks.count - 1; stack > 0; stack--) {
        byStack[stacks.parent[stack]] += byStack[stack];
    }
    // A stack before this point lies within an outer call of the same name.
    const countedUpTo = new Int32Array(names.length);
    for (let stack = 1; stack < stacks.count; stack++) {
        const name = stacks.name[stack];
        if (stack >= countedUpTo[name]) {
            countedUpTo[name] = stacks.end[stack];
            total[name] += byStack[stack];
        }
    }
    return { self, total, byStack };
}

/**
 * @param {Selection} selection
 * @returns {Method[]}
 */
export function listMethods(selection) {
    const { stacks, names, header } = selection.profile;
    const shown = weighNames(selection, selection.weights);
    const other = header.diff ? weighNames(selection, selection.otherWeights) : null;
    const heaviest = new Int32Array(names.length);
    for (let stack = 1; stack < stacks.count; stack++) {
        const known = heaviest[stacks.name[stack]];
        if (known === 0 || shown.byStack[stack] > shown.byStack[known]) {
            heaviest[stacks.name[stack]] = stack;
        }
    }
    return names
        .map((_, name) => ({
            name,
            style: stacks.style[heaviest[name]],
            self: shown.self[name],
            total: shown.total[name],
            otherSelf: other?.self[name] ?? 0,
            otherTotal: other?.total[name] ?? 0,
        }))
        .filter((method) => method.total > 0 || method.otherTotal > 0);
}

/**
 * A tree whose root's only child is the method: of the callers of its innermost call in each
 * stack, or of the callees of its outermost call.
 * @param {Selection} selection
 * @param {number} name
 * @param {'callers' | 'callees'} direction
 */
export function treeAround(selection, name, direction) {
    const { stacks } = selection.profile;
    const reverse = direction === 'callers';
    const origins = new Int32Array(stacks.count);
    for (let stack = 1; stack < stacks.count; stack++) {
        const outer = origins[stacks.parent[stack]];
        origins[stack] = stacks.name[stack] === name && (reverse || outer === 0) ? stack : outer;
    }
    return new CallTree(selection, { reverse, groups: [], origins });
}
