/* Which rows of a tree are open. They are kept by name, so they apply to any tree of that shape. */

/** An open row, with those of its children that are open, by the token of their name. */
export class OpenRow {
    constructor() {
        /** @type {Map<string, OpenRow>} */
        this.children = new Map();
    }

    /** @param {string} token */
    open(token) {
        const child = this.children.get(token) ?? new OpenRow();
        this.children.set(token, child);
        return child;
    }

    /** The tokens in preorder, with dots between them. An empty one steps back to the parent. */
    toString() {
        const words = [];
        const pending = [this.children.entries()];
        while (pending.length > 0) {
            const { done, value } = pending[pending.length - 1].next();
            words.push(done ? '' : value[0]);
            if (done) {
                pending.pop();
            } else {
                pending.push(value[1].children.entries());
            }
        }
        while (words.at(-1) === '') {
            words.pop();
        }
        return words.join('.');
    }

    /** @param {string} text As `toString` gives it. */
    static parse(text) {
        const path = [new OpenRow()];
        for (const word of text.split('.')) {
            if (word) {
                path.push(path[path.length - 1].open(word));
            } else if (path.length > 1) {
                path.pop();
            }
        }
        return path[0];
    }
}
