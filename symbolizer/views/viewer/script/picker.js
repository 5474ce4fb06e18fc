/* A button that opens a list of choices, which can be filtered by typing. */

import { weightCell } from './cells.js';
import { bindKeys, element } from './dom.js';
import { formatExact } from './format.js';
import { VirtualList } from './virtual_list.js';

/** @import { Model } from './model.js' */

/**
 * @typedef {object} PickerSource
 * @property {string} noun
 * @property {string} plural
 * @property {(key: number) => string} label
 * @property {(key: number) => string} [explain]
 * @property {boolean} [picksOne] Exactly one is picked, and the weights are numbers of samples.
 * @property {() => boolean} hasChoice
 * @property {() => Map<number, number>} weights Of the choices on offer, by key.
 * @property {() => Set<number>} picked Empty for all.
 * @property {(keys: Set<number>) => void} pick
 */

const EXPLAINED_ROW_HEIGHT = 44;
/** The key of the row that stands for all the rows after it. */
const ALL_SHOWN = -1;

export class Picker {
    /**
     * @param {Model} model
     * @param {HTMLElement} container
     * @param {PickerSource} source
     * @param {() => void} focusView
     */
    constructor(model, container, source, focusView) {
        this.focusView = focusView;
        this.model = model;
        this.container = container;
        this.source = source;
        /** @type {[number, number][]} Keys and weights, the heaviest first. */
        this.choices = [];
        /** @type {[number, number][]} Those that the filter leaves. */
        this.shown = [];
        /** @type {[number, number][]} The same, after a row for them all if several can be picked. */
        this.rows = [];
        /** Since the list was opened. */
        this.hasTicked = false;
        this.total = 0;
        this.button = element('button', 'select');
        this.button.ariaHasPopup = 'listbox';
        this.input = element('input', '');
        this.input.placeholder = this.input.ariaLabel = `Filter ${source.plural}`;
        const listElement = element('div', 'list');
        listElement.id = `${container.id}-list`;
        listElement.role = 'listbox';
        listElement.tabIndex = -1;
        const hint = element('p', 'hint', 'Tick the boxes, or hold Shift, to pick several.');
        hint.hidden = Boolean(source.picksOne);
        this.popup = element('div', 'popup', this.input, listElement, hint);
        this.popup.hidden = true;
        this.popup.tabIndex = -1;
        container.replaceChildren(this.button, this.popup);
        this.list = new VirtualList(listElement, {
            rowHeight: source.explain && EXPLAINED_ROW_HEIGHT,
            makeRow: (index) => this.makeRow(index),
            onClick: (index, event) => {
                const isOnBox = /** @type {HTMLElement} */ (event.target).matches('.check');
                this.choose(index, isOnBox || event.shiftKey || event.ctrlKey || event.metaKey);
            },
        });
        this.listen();
    }

    /** @private */
    listen() {
        const { container } = this;
        // The focus stays in the filter, so that typing there is never taken for a shortcut.
        this.popup.addEventListener('mousedown', (event) => {
            if (event.target !== this.input) {
                event.preventDefault();
            }
        });
        this.button.addEventListener('click', () =>
            this.popup.hidden ? this.open() : this.close(),
        );
        this.input.addEventListener('input', () => this.applyFilter());
        container.addEventListener('focusout', (event) => {
            this.popup.hidden ||= !container.contains(
                /** @type {Node | null} */ (event.relatedTarget),
            );
        });
        bindKeys(this.popup, {
            ArrowDown: () => this.list.moveTo(this.list.current + 1),
            ArrowUp: () => this.list.moveTo(this.list.current - 1),
            Enter: (event) => this.choose(this.list.current, event.shiftKey),
            Escape: () => this.close(),
        });
    }

    render() {
        const { plural, label, picked, picksOne, explain } = this.source;
        const keys = [...picked()];
        const text = keys.length === 1 ? label(keys[0]) : `${keys.length || 'All'} ${plural}`;
        this.container.hidden = keys.length === 0 && !this.source.hasChoice();
        this.button.textContent = text;
        this.button.classList.toggle('narrowed', keys.length > 0 && !picksOne);
        this.button.title = keys.length === 1 && explain ? explain(keys[0]) : '';
    }

    open() {
        this.choices = [...this.source.weights()];
        if (!this.source.picksOne) {
            this.choices.sort((a, b) => b[1] - a[1]);
        }
        this.hasTicked = false;
        this.total = this.choices.reduce((sum, [, weight]) => sum + weight, 0);
        this.popup.hidden = false;
        const room = innerWidth - this.container.offsetLeft - this.popup.offsetWidth;
        this.popup.style.left = `${Math.min(room - 8, 0)}px`;
        this.input.value = '';
        this.input.focus();
        this.applyFilter();
    }

    /** @private */
    close() {
        this.focusView();
        this.popup.hidden = true;
    }

    /** @private */
    applyFilter() {
        const text = this.input.value.toLowerCase();
        this.shown = this.choices.filter(([key]) =>
            this.source.label(key).toLowerCase().includes(text),
        );
        const { picksOne, picked } = this.source;
        const sum = this.shown.reduce((total, [, weight]) => total + weight, 0);
        this.rows = picksOne ? this.shown : [[ALL_SHOWN, sum], ...this.shown];
        this.list.setLength(this.rows.length);
        this.list.moveTo(picksOne ? this.rows.findIndex(([key]) => picked().has(key)) : 0);
    }

    /**
     * The choices that a row stands for. None stands for all, as in a filter.
     * @private
     * @param {number} key
     */
    keysOf(key) {
        const matching = this.input.value ? this.shown.map(([shown]) => shown) : [];
        return key === ALL_SHOWN ? matching : [key];
    }

    /**
     * A tick changes its own row and leaves the list open. Any other choice closes the list, and
     * replaces what was picked, unless the user has just been ticking.
     * @private
     * @param {number} index
     * @param {boolean} wantsTick
     */
    choose(index, wantsTick) {
        if (this.shown.length === 0 && this.input.value) {
            return;
        }
        const isTick = wantsTick && !this.source.picksOne;
        const own = this.keysOf(this.rows[index][0]);
        const keepsOthers = own.length > 0 && (isTick || this.hasTicked);
        const keys = new Set(keepsOthers ? this.source.picked() : []);
        const unticks = isTick && own.every((key) => keys.has(key));
        own.forEach((key) => (unticks ? keys.delete(key) : keys.add(key)));
        this.source.pick(keys);
        if (isTick) {
            this.hasTicked = true;
            this.list.render();
        } else {
            this.close();
        }
    }

    /**
     * @private
     * @param {number} index
     */
    makeRow(index) {
        const { label, plural, noun, picked, picksOne, explain } = this.source;
        const [key, weight] = this.rows[index];
        const count = this.shown.length;
        const all = `${count.toLocaleString('en-US')} ${count === 1 ? noun : plural}`;
        const text =
            key === ALL_SHOWN ? `${this.input.value ? 'Matching' : 'All'}: ${all}` : label(key);
        const meaning = key === ALL_SHOWN ? '' : (explain?.(key) ?? '');
        /** @type {(part: number) => number} */
        const share = (part) => (this.total > 0 ? part / this.total : 0);
        const row = element(
            'div',
            '',
            element('span', picksOne ? 'check round' : 'check'),
            element('span', 'choice', element('span', 'name', text), element('small', '', meaning)),
            picksOne
                ? element('span', 'amount', formatExact(weight, 'samples'))
                : weightCell('total', { unit: this.model.selection.unit, share }, weight),
        );
        const own = this.keysOf(key);
        row.role = 'option';
        row.ariaSelected = String(
            own.length > 0
                ? own.every((one) => picked().has(one))
                : picked().size === 0 && !this.input.value,
        );
        return row;
    }
}
