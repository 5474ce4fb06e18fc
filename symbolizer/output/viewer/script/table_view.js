/* The sortable table of methods, beside the callers and callees of the current one. */

import { NO_NAME } from './call_tree.js';
import { changeCells, weightCell } from './cells.js';
import { bindKeys, byId, element, swatch } from './dom.js';
import { listMethods, treeAround } from './methods.js';
import { nameLabel } from './tooltip.js';
import { TreeView } from './tree_view.js';
import { VirtualList } from './virtual_list.js';

/** @import { Method } from './methods.js' */
/** @import { Model } from './model.js' */
/** @import { Selection } from './selection.js' */

/**
 * How each column orders two methods when it is first clicked.
 * @type {Record<string, (a: Method, b: Method, selection: Selection) => number>}
 */
const METHOD_ORDERS = {
    self: (a, b) => b.self - a.self || b.total - a.total,
    total: (a, b) => b.total - a.total || b.self - a.self,
    selfChange: (a, b, selection) =>
        selection.change(b.self, b.otherSelf) - selection.change(a.self, a.otherSelf),
    totalChange: (a, b, selection) =>
        selection.change(b.total, b.otherTotal) - selection.change(a.total, a.otherTotal),
    name: (a, b, { profile }) => (profile.names[a.name] < profile.names[b.name] ? -1 : 1),
};

export class TableView {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        /** @type {{selection: Selection, methods: Method[]} | null} */
        this.listed = null;
        /** @type {Method[]} */
        this.rows = [];
        this.order = { column: 'self', sign: 1 };
        /** @type {{selection: Selection, name: number} | null} What the side panels show. */
        this.related = null;
        this.callers = new TreeView(model, byId('callers'));
        this.callees = new TreeView(model, byId('callees'));
        this.list = new VirtualList(byId('methods'), {
            makeRow: (index) => this.makeRow(this.rows[index]),
            onMove: () => this.renderRelated(),
        });
        bindKeys(this.list.container, { Enter: () => this.callers.focus() });
        bindKeys(byId('related'), { Escape: () => this.focus() });
        this.headings = [...byId('method-columns').querySelectorAll('button')];
        for (const heading of this.headings) {
            heading.addEventListener('click', () => {
                const { column, sign } = this.order;
                this.order = { column: heading.value, sign: column === heading.value ? -sign : 1 };
                this.render();
                this.list.moveTo(0);
            });
        }
    }

    render() {
        const { selection, search } = this.model;
        const { column, sign } = this.order;
        if (this.listed?.selection !== selection) {
            this.listed = { selection, methods: listMethods(selection) };
        }
        this.rows = this.listed.methods
            .filter((method) => !search || search.names[method.name])
            .sort((a, b) => sign * METHOD_ORDERS[column](a, b, selection));
        for (const heading of this.headings) {
            const direction = sign > 0 === (column === 'name') ? 'ascending' : 'descending';
            heading.dataset.order = heading.value === column ? direction : '';
        }
        this.list.setLength(this.rows.length);
        this.list.moveTo(this.rows.findIndex((method) => method.name === this.related?.name));
    }

    focus() {
        this.list.container.focus();
    }

    /** @param {1 | -1} direction */
    stepToMatch(direction) {
        this.list.moveTo(this.list.current + direction);
    }

    currentName() {
        const panel = [this.callers, this.callees].find(
            (view) => view.list.container === document.activeElement,
        );
        return (
            panel?.currentName() ?? this.model.profile.names[this.related?.name ?? NO_NAME] ?? ''
        );
    }

    /** @private */
    renderRelated() {
        const { selection } = this.model;
        const name = this.rows[this.list.current]?.name ?? NO_NAME;
        const isSame = this.related?.selection === selection && this.related.name === name;
        this.related = { selection, name };
        this.callers.render(isSame ? this.callers.tree : treeAround(selection, name, 'callers'));
        this.callees.render(isSame ? this.callees.tree : treeAround(selection, name, 'callees'));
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
                weightCell('self', selection, method.self),
                ...changeCells(selection, method.self, method.otherSelf),
                weightCell('total', selection, method.total),
                ...changeCells(selection, method.total, method.otherTotal),
            ),
            swatch(this.model.styleColour(method.style)),
            nameLabel(profile.names[method.name]),
        );
        row.role = 'option';
        return row;
    }
}
