/* The sortable table of methods, beside the callers and callees of the current one. */

import { NO_NAME } from './call_tree.js';
import { measureCells } from './cells.js';
import { bindKeys, byId, element, swatch } from './dom.js';
import { METHOD_ORDERS, listMethods, treeAround } from './methods.js';
import { nameLabel } from './name_label.js';
import { TreeList } from './tree_list.js';
import { VirtualList } from './virtual_list.js';

/** @import { Method } from './methods.js' */
/** @import { Model } from './model.js' */
/** @import { Frame } from './places.js' */
/** @import { Selection } from './selection.js' */

export class TableView {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        /** @type {{selection: Selection, methods: Method[]} | null} */
        this.listed = null;
        /** @type {Method[]} */
        this.rows = [];
        /** @type {{selection: Selection, name: number} | null} What the side panels show. */
        this.related = null;
        this.callers = new TreeList(model, byId('callers'), () => model.note({}));
        this.callees = new TreeList(model, byId('callees'), () => model.note({}));
        /** @type {TreeList | undefined} The side panel that last had the focus, unless the table did. */
        this.panel = undefined;
        this.list = new VirtualList(byId('methods'), {
            makeRow: (index) => this.makeRow(this.rows[index]),
            onMove: () => {
                this.renderRelated();
                model.note({ method: this.related?.name });
            },
        });
        bindKeys(this.list.container, { Enter: () => this.callers.focus() });
        byId('table-view').addEventListener('focusin', ({ target }) => {
            this.panel = [this.callers, this.callees].find(({ list }) => list.container === target);
            model.note({});
        });
        this.headings = [...byId('method-columns').querySelectorAll('button')];
        for (const heading of this.headings) {
            heading.addEventListener('click', () => {
                const { sortColumn, sortsBackwards } = model.options;
                model.setOptions({
                    sortColumn: heading.value,
                    sortsBackwards: sortColumn === heading.value && !sortsBackwards,
                    method: NO_NAME,
                });
            });
        }
    }

    render() {
        const { selection, search, options } = this.model;
        const { sortColumn, sortsBackwards } = options;
        if (this.listed?.selection !== selection) {
            this.listed = { selection, methods: listMethods(selection) };
        }
        this.rows = this.listed.methods
            .filter((method) => !search || search.names[method.name])
            .sort((a, b) => (sortsBackwards ? -1 : 1) * METHOD_ORDERS[sortColumn](a, b, selection));
        for (const heading of this.headings) {
            const direction =
                sortsBackwards === (sortColumn === 'name') ? 'descending' : 'ascending';
            heading.dataset.order = heading.value === sortColumn ? direction : '';
        }
        this.list.setLength(this.rows.length);
        this.list.setCurrent(this.rows.findIndex((method) => method.name === options.method));
        this.renderRelated();
    }

    focus() {
        this.list.container.focus();
    }

    /** @param {1 | -1} direction */
    stepToMatch(direction) {
        const count = this.rows.length;
        this.list.moveTo(count > 0 ? (this.list.current + direction + count) % count : 0);
    }

    matches() {
        return { position: this.list.current + 1, count: this.rows.length, hasMore: false };
    }

    place() {
        return {
            name: this.panel?.currentNode().name ?? this.related?.name ?? NO_NAME,
            node: null,
        };
    }

    currentFrame() {
        return this.place();
    }

    /** @param {MouseEvent} event */
    frameAt(event) {
        return (this.panel ?? this).list.moveToPointer(event) ? this.place() : null;
    }

    /** @param {Frame} frame */
    show({ name }) {
        this.model.setOptions({ method: name });
    }

    /** @private */
    renderRelated() {
        const { selection } = this.model;
        const name = this.rows[this.list.current]?.name ?? NO_NAME;
        const isSameMethod = this.related?.name === name;
        const isSame = isSameMethod && this.related?.selection === selection;
        this.related = { selection, name };
        for (const direction of /** @type {const} */ (['callers', 'callees'])) {
            const panel = this[direction];
            const tree = isSame ? panel.tree : treeAround(selection, name, direction);
            panel.setTree(tree, isSameMethod ? panel.opened : null);
            if (!isSameMethod) {
                panel.reveal(tree.root);
            }
        }
    }

    /**
     * @private
     * @param {Method} method
     */
    makeRow(method) {
        const { selection, profile } = this.model;
        const row = element(
            'div',
            '',
            element(
                'span',
                'numbers',
                ...measureCells('self', selection, method.self, method.otherSelf),
                ...measureCells('total', selection, method.total, method.otherTotal),
            ),
            swatch(this.model.styleColour(method.style)),
            nameLabel(profile.names[method.name]),
        );
        row.role = 'option';
        return row;
    }
}
